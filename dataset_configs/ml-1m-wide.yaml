# For --config_files: the best nDCG on MovieLens 1M at any size.
valid_metric: NDCG@10
embedding_size: 256
n_layers: 3
temperature: 0.13
epochs: 100
eval_step: 50
