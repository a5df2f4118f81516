space:
  k: [20, 50, 100, 200, 400]
  shrink: {uniform: [0, 100]}
