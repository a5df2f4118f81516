space:
  learning_rate: {loguniform: [5.0e-4, 0.005]}
  edge_dropout: {uniform: [0, 0.4]}
  adjacent_rating_weight: {loguniform: [1.0e-4, 0.01]}
