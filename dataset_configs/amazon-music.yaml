# Amazon Digital Music (McAuley et al.) in the split of Chen et al. 2024. Chosen on validation.
tuned_settings:
  PANEGNN:
    embedding_size: 256
    n_layers: 4
    dislike_weight: 0.6
    activity_power: 0.1
    adam_beta1: 0.85
    epochs: 150
    eval_step: 30
