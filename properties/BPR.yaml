learning_rate: 0.005
weight_decay: 1.0e-5
eval_step: 2
