type: ED                # ED drops edges, ND drops nodes, RW drops edges anew in each layer
ssl_tau: 0.2
ssl_weight: 0.02
learning_rate: 0.01
eval_step: 2
