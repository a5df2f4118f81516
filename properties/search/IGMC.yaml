space:
  learning_rate: {loguniform: [5.0e-4, 0.005]}
  edge_dropout: {uniform: [0, 0.8]}
  dropout_prob: {uniform: [0, 0.5]}
  adjacent_rating_weight: {loguniform: [1.0e-4, 0.01]}
  weight_decay: {loguniform: [1.0e-8, 1.0e-4]}
