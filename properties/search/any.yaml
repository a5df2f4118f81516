# For a model that is trained by gradient descent, and has no file of its own here.
space:
  learning_rate: {loguniform: [1.0e-4, 0.01]}
  weight_decay: {loguniform: [1.0e-8, 1.0e-4]}
