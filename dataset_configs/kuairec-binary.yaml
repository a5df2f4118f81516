# KuaiRec (Gao et al. 2022) with 0/1 ratings, in the split of Chen et al. 2024. Chosen on validation.
tuned_settings:
  PANEGNN: {temperature: 0.7, activity_power: 0.4, dislike_weight: 0.35, disinterest_reg: 0.25}
