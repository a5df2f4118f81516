# Amazon Digital Music (McAuley et al.) in the split of Chen et al. 2024.
# Chosen by Recall@20 in six-fold cross-validation within the training and validation rows.
tuned_settings:
  PANEGNN:
    embedding_size: 256
    n_layers: 4
    temperature: 0.18
    dislike_weight: 0.9
    activity_power: 0
    adam_beta1: 0.85
    gamma: 0.5
    delta: 1
    epochs: 60
    eval_step: 60
