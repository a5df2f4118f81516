space:
  temperature: {loguniform: [0.13, 0.6]}
  dislike_weight: {uniform: [0.1, 0.8]}
  activity_power: {uniform: [0, 0.5]}
  n_layers: [2, 4]
  disinterest_reg: {loguniform: [0.5, 2]}
