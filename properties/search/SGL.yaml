space:
  learning_rate: {loguniform: [0.001, 0.01]}
  reg_weight: {loguniform: [1.0e-5, 0.01]}
  ssl_tau: {uniform: [0.15, 0.6]}
  ssl_weight: {loguniform: [0.001, 0.2]}
  drop_ratio: {uniform: [0.05, 0.4]}
  type: [ED, ND, RW]
