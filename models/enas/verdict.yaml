# The options of the comparison in docs/verdict.md, which has the whole command.
model: enas
num_blocks: 8
carry: average
shared_hid: 64
shared_embed: 64

num_epochs: 10
shared_max_step: 0
train_batch_size: 32

controller_hid: 32
controller_lr: 0.005
controller_max_step: 400
derive_num_sample: 50

# retrain.yaml, scaled to a narrower cell and a shorter run.
optimizer: adamw
learning_rate: 0.02
weight_decay: 0.05
warmup_steps: 100
lr_schedule: cosine
lr_min: 0.005
average_decay: 0.998
shared_dropout: 0.15
shared_dropouti: 0.15
shared_dropoute: 0.03
shared_wdrop: 0.1
activation_regularization: true
activation_regularization_amount: 0.5
temporal_activation_regularization: true
temporal_activation_regularization_amount: 0.5
