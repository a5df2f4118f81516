# IGMC. docs/igmc.md has the method.
hops: 1
max_nodes_per_hop: 200          # users, and items, that a hop may add; ~ for no limit
hidden_size_list: [32, 32, 32, 32]
n_bases: 4
edge_dropout: 0.2               # the most that a subgraph drops; 0.95 suits transfer to sparser data
dropout_prob: 0.0               # before the output
adjacent_rating_weight: 0.001
averaged_checkpoints: 4         # predictions are the mean of this many sets of weights,
checkpoint_step: 2              # taken this many epochs apart

train_neg_sample_args: ~
train_batch_size: 128
learning_rate: 0.002
epochs: 40
eval_step: 2
stopping_step: 3
mask_valid: false               # so the model file's history is the graph that was trained on
metrics: [RMSE, MAE]
valid_metric: RMSE

# What `fit` puts in place of the above, for a model that also serves other, sparser data.
fit_defaults:
  max_nodes_per_hop: 60
  edge_dropout: 0.95
  adjacent_rating_weight: 0
  averaged_checkpoints: 1
