space:
  temperature: {loguniform: [0.13, 0.6]}
  dislike_weight: {uniform: [0.1, 0.8]}
  n_layers: [2, 3, 4]
  embedding_size: [64, 128]
  disinterest_reg: {loguniform: [0.5, 2]}
