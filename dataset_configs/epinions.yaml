# Epinions in the split of Chen et al. 2024. Chosen on validation.
tuned_settings:
  PANEGNN:
    embedding_size: 256
    n_layers: 4
    temperature: 0.15
    dislike_weight: 0.6
    softmax_samples: 2048
    adam_beta1: 0.85
    epochs: 90
    eval_step: 30
    valid_users: all
