space:
  reg_weight: {loguniform: [10, 3000]}
  dislike_weight: {uniform: [0, 1]}
