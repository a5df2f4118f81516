# For --config_files: the 20-core of the Yelp Open Dataset, from RecBole's download list.
# The paper's cut has 41,772 users and 30,037 items; this one is not known to be the same.
like_threshold: 3.5
user_inter_num_interval: "[20,inf)"
item_inter_num_interval: "[20,inf)"
