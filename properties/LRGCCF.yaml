embedding_size: 64
n_layers: 3
reg_weight: 0.01
learning_rate: 0.005
eval_step: 2
