learning_rate: 0.002
weight_decay: 1.0e-5
eval_step: 2
