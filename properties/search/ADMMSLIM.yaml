space:
  lambda1: {loguniform: [0.1, 50]}
  lambda2: {loguniform: [10, 3000]}
  alpha: {uniform: [0, 1]}
