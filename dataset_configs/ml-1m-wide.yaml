# For --config_files: tuned for nDCG on MovieLens 1M at any size.
valid_metric: NDCG@10
embedding_size: 256
temperature: 0.13
dislike_weight: 0.35
gamma: 0.75
delta: 1
epochs: 40
eval_step: 40
adam_beta1: 0.85       # at this width, less momentum lets the loss oscillate
