space:
  learning_rate: {loguniform: [0.001, 0.01]}
  ssl_temp: {uniform: [0.05, 0.2]}
  ssl_reg: {loguniform: [1.0e-7, 3.0e-5]}
  reg_weight: {loguniform: [1.0e-5, 0.01]}
  alpha: {uniform: [0.5, 2]}
