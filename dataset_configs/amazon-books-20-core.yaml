# For --config_files: the 20-core of Amazon book reviews (McAuley et al.), from RecBole's download list.
# The paper's cut has 35,736 users and 38,121 items; this one is not known to be the same.
like_threshold: 3.5
user_inter_num_interval: "[20,inf)"
item_inter_num_interval: "[20,inf)"
