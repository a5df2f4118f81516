shrink: 20.0            # without it, pairs of rare items look alike by chance
