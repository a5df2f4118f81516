# For --config_files: tuned for nDCG on MovieLens 1M at any size.
valid_metric: NDCG@10
embedding_size: 256
temperature: 0.15
epochs: 160
eval_step: 40
