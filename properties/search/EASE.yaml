space:
  reg_weight: {loguniform: [10, 3000]}
