learning_rate: 0.002
eval_step: 2
