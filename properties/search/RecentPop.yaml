space:
  half_life: {loguniform: [0.002, 0.2]}
