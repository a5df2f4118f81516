# PANE-GNN. docs/model.md and docs/ranking.md have the mathematics.
recipe: calibrated              # calibrated or paper; each sets the defaults under `recipes`
variant: full                   # full, or A, B, C or D of the paper's ablation
embedding_size: 64              # of the interest embeddings
train_neg_sample_args: ~        # the losses draw their own items

# interest_loss: softmax
temperature: auto               # τ; auto is 0.16, or 0.13 for a log with no dislikes
dislike_weight: 0.3             # a dislike's weight beside a like's
seen_weight: 0.05               # the same for an item that was only seen
activity_power: 0.25            # a user's ratings are divided by their total weight to this power
saturation: 1.5                 # how soon an item's share of the softmax levels off; 0 never
softmax: auto                   # exact, sampled, or auto: sampled where exact would be slow
softmax_samples: 512            # items drawn for each block of users
precision: auto                 # float32, or auto: train with bfloat16 products where that is native

# disinterest_loss: ordinal, or logistic, which reads only the signs
disinterest_reg: 1.0            # weight of the penalty on the table and the biases

# either loss: bpr
n_negatives: 40                 # unrated items for each rating
feedback_factor: 3.0            # b
reg_weight: 0.05                # λ₂

contrastive_temperature: 0.8
contrastive_nodes: 512          # users, and items, contrasted in a whole pass
distortion: 0.8                 # share of dislikes that the distorted graph drops

# the ranking rule
term_weights: ~                 # fixes the weights of some terms, as in {follows: 0}
popularity_weight: auto         # a number fixes the term popularity
trend_weight: auto              # a number fixes the term trend, and turns off the other two trends
trend_half_life: 0.02           # as a share of all rows; the other trends have 1/4 and 4 times it
personal_limit: 1.0             # the most that a user's taste is trusted
account_quantile: 0.99          # no account weighs more in the trends than this share of them do

recipes:
  calibrated:
    interest_loss: softmax
    disinterest_loss: ordinal
    disinterest_size: 16
    n_layers: 2                 # over the likes
    disinterest_layers: 2       # over the dislikes
    dropout_prob: 0.1
    dense_table: false          # whether the MLP reads a table of its own
    dense_size: 8               # the width inside the MLP and the attention; ~ for embedding_size
    dense_rate: 0.1             # the MLP's and attention's share of the learning rate
    initialisation: spectral    # from the graph's truncated SVD, or xavier
    contrastive_weight: 0.01    # λ₁
    gamma: auto                 # γ: weight of ln(1 − p) in the score; auto chooses on validation
    delta: auto                 # δ: an item is filtered once p reaches it; 1 filters none
    neighbour_weight: auto      # of what the user made of an item's neighbours
    fit_weights: true           # fit the terms' weights on validation; false gives the others none
    prior_strength: 0.25        # the likes at which a user's taste is trusted by half
    train_batch_size: ~         # one step for each pass over all ratings
    learning_rate: 0.1
    adam_beta1: 0.7             # a whole pass needs little momentum, but with less the loss spikes
    epochs: 300
    eval_step: 10
    stopping_step: 5
    stopping_noise: 0.0
    # On sparse data, an early check's real gain is often within the noise.
    fit_defaults: {eval_step: 5, stopping_step: 0, stopping_noise: 1.645, stopping_from: 25}
  paper:
    interest_loss: bpr
    disinterest_loss: bpr
    disinterest_size: 64
    n_layers: 4
    disinterest_layers: 4
    dropout_prob: 0.5
    dense_table: true
    dense_size: ~
    dense_rate: 1.0
    initialisation: xavier
    contrastive_weight: 1.0
    gamma: 0.0
    delta: 0.5                  # here a disinterest score, not a probability
    neighbour_weight: 0.0
    fit_weights: false
    prior_strength: 0.0
    train_batch_size: 1024
    learning_rate: 0.005
    adam_beta1: 0.9
    epochs: 200
    eval_step: 2
    stopping_step: 10
