type: ED                # ED drops edges, ND drops nodes, RW drops edges anew in each layer
ssl_tau: 0.2
ssl_weight: 0.05
learning_rate: 0.005
