half_life: 0.02         # as a share of all training rows, in order of time
