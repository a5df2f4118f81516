# num_clusters is cut to the number of users, or of items, where there are fewer.
learning_rate: 0.005
ssl_reg: 1.0e-6
eval_step: 2
