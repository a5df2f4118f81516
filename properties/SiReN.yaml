embedding_size: 64
n_layers: 4
dropout_prob: 0.5
n_negatives: 40         # unrated items for each rating
feedback_factor: 2.0    # a dislike's score counts this many times against an unrated item's
reg_weight: 0.05
precision: auto         # float32, or auto: train with products in bfloat16 where that is native
train_neg_sample_args: ~
train_batch_size: 1024
learning_rate: 0.005
epochs: 200
eval_step: 2
