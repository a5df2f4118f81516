# Epinions in the split of Chen et al. 2024. Chosen on validation.
tuned_settings:
  PANEGNN:
    embedding_size: 256
    n_layers: 4
    temperature: 0.15
    dislike_weight: 0.6
    softmax: exact
    epochs: 200
    eval_step: 50
    valid_users: all
