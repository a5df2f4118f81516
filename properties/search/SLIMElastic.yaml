space:
  alpha: {loguniform: [0.001, 1]}
  l1_ratio: {loguniform: [0.001, 0.5]}
