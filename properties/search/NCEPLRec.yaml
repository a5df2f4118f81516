space:
  beta: {uniform: [0.7, 1.3]}
  reg_weight: {loguniform: [0.01, 100000]}
