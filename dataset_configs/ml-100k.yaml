# MovieLens 100K (GroupLens), which RecBole bundles.
like_threshold: 3.5
