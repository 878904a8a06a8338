# The micro space, small enough to search and retrain on two cores.
model: enas
network_type: cnn
cnn_space: micro
image_shape: 32

num_layers: 3
width: 16
search_layers: 3
search_width: 8
drop_path: 0.1
auxiliary_weight: 0
dropout: 0.1

# Each stage ends at whichever limit comes first, so a large data set takes no longer.
num_epochs: 16
max_steps: 4700
train_batch_size: 32
learning_rate: 0.05
lr_schedule: cosine
lr_min: 0
warmup_steps: 50
weight_decay: 5e-4

# The search.
controller_max_step: 10
controller_samples: 5
controller_lr: 0.01
search_candidates: 100
score_batches: 8
norm_batches: 4
