# For `tune --space` on a large log, where the default space's settings for dislikes do nothing.
temperature: {loguniform: [0.09, 0.15]}
activity_power: {uniform: [0, 0.5]}
n_layers: [2, 3, 4]
softmax_samples: [512, 2048]
learning_rate: {loguniform: [0.03, 0.1]}
