"""RecBole's sequential, context and knowledge models, on a general recommender's split."""
