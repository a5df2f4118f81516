"""RecBole's data set and loaders, under the signed protocol."""
