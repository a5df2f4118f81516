space:
  learning_rate: {loguniform: [3.0e-4, 0.01]}
  reg_weight: {loguniform: [1.0e-5, 1]}
  message_dropout: {uniform: [0, 0.4]}
  node_dropout: [0.0, 0.1, 0.2]
