type: ED                # ED drops edges, ND drops nodes, RW drops edges anew in each layer
ssl_tau: 0.2
ssl_weight: 0.005
require_pow: true       # the authors' squared penalty; false gives RecBole's, which is next to none
reg_weight: 1.0e-3
learning_rate: 0.01
epochs: 500
eval_step: 2
