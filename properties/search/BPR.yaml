space:
  learning_rate: {loguniform: [5.0e-4, 0.02]}
  weight_decay: {loguniform: [1.0e-7, 1.0e-4]}
