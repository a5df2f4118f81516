# Defaults for every general recommender under our commands. docs/protocol.md has the rules.
signed: true            # false gives RecBole's stock protocol
like_threshold: ~       # a rating at or above it is a like; read off the scale if it can be
dislike_threshold: ~    # a rating at or below it is a dislike; by default, all but the likes
test_threshold: ~       # the lowest held-out rating that is a hit; by default like_threshold
seen_rating: ~          # the rating that stands for "only seen", in a log of events
mask_valid: true        # hide the validation rows at test time
refit: false            # after selection, train on train + valid: true anew, warm on from the weights
stopping_noise: 0.0     # a check gains only if it is better by this many standard errors
stopping_from: 0        # training does not stop early before this many epochs

split_seed: ~           # seeds the split and sampled candidates; by default `seed` does
folds: ~                # cross-validate in this many folds, in place of eval_args' split
fold: 1                 # which fold is the test part
valid_users: auto       # validate on this many users: a number, `all`, or what is cheap enough

tuned: false            # use the data set's tuned_settings
tuned_settings: ~       # settings for each model, by name

eval_batch_size: ~      # scores in an evaluation batch; by default sized for the device
log_tensorboard: true
load_col:
  inter: [user_id, item_id, rating, timestamp]
normalize_all: ~
