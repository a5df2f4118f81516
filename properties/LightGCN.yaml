# RecBole's own rate, 0.001, stops on a plateau long before the model has converged.
n_layers: 3
learning_rate: 0.01
reg_weight: 1.0e-3
require_pow: true       # the squared penalty of the LightGCN paper
epochs: 500
eval_step: 2
stopping_step: 10
