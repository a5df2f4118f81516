space:
  learning_rate: {loguniform: [0.001, 0.01]}
  reg_weight: {loguniform: [0.01, 0.3]}
  feedback_factor: {uniform: [1, 3]}
  n_layers: [2, 3, 4]
