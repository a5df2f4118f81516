# For run_recbole --config_files: an IGMC that is meant for other, sparser data.
# Trained on MovieLens 100K, and chosen on Douban's validation rows.
max_nodes_per_hop: 60
edge_dropout: 0.95
adjacent_rating_weight: 0
averaged_checkpoints: 1
epochs: 20
eval_step: 10
