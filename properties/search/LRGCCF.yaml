space:
  learning_rate: {loguniform: [0.001, 0.02]}
  reg_weight: {loguniform: [0.001, 0.1]}
  n_layers: [1, 2, 3, 4]
