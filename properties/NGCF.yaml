learning_rate: 0.003
eval_step: 2
stopping_step: 6
