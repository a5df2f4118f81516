# For --config_files: the fewest dislikes on MovieLens 1M at which validation nDCG beats LightGCN's.
embedding_size: 256
temperature: 0.13
dislike_weight: 0.15
gamma: 4.25
delta: 1
epochs: 50
eval_step: 50
adam_beta1: 0.85       # at this width, less momentum lets the loss oscillate
