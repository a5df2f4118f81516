# num_clusters is cut to the number of users, or of items, where there are fewer.
learning_rate: 0.01
reg_weight: 0.1         # RecBole's penalty is a norm over the batch size, so 1e-4 does nothing
ssl_reg: 1.0e-6
m_step: 5
eval_step: 2
stopping_step: 6
