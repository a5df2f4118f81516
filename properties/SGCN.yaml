embedding_size: 64      # half for the balanced state, half for the unbalanced
n_layers: 2
dislike_weight: 0.02    # of ranking a dislike below an unrated item, beside a like above one
reg_weight: 0.03
learning_rate: 0.01
eval_step: 2
stopping_step: 6
