# For --config_files: tuned for nDCG on MovieLens 1M at 64 dimensions, whatever the dislikes shown.
valid_metric: NDCG@10
temperature: 0.15
dislike_weight: 0.35
gamma: 0.75
delta: 1
epochs: 160
eval_step: 40
