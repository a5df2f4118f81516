space:
  learning_rate: {loguniform: [0.001, 0.02]}
  reg_weight: {loguniform: [1.0e-5, 0.01]}
  n_layers: [2, 3, 4]
