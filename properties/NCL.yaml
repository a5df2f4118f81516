# num_clusters is cut to the number of users, or of items, where there are fewer.
require_pow: true       # LightGCN's squared penalty; false gives RecBole's, which is far weaker
reg_weight: 1.0e-3
ssl_reg: 1.0e-6
m_step: 5
learning_rate: 0.01
epochs: 500
eval_step: 2
