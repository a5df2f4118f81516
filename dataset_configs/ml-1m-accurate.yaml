# For --config_files: tuned for nDCG on MovieLens 1M at 64 dimensions, whatever the dislikes shown.
valid_metric: NDCG@10
temperature: 0.16
epochs: 240
eval_step: 40
