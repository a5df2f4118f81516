# MovieLens 1M (GroupLens), from RecBole's download list.
like_threshold: 3.5
