reg_weight: 250.0       # the ridge penalty
dislike_weight: 0.5     # a dislike's value among the inputs, where a like is 1
