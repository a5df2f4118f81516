space:
  learning_rate: {loguniform: [0.001, 0.02]}
  reg_weight: {loguniform: [0.001, 0.1]}
  dislike_weight: {uniform: [0, 0.5]}
  n_layers: [1, 2, 3]
