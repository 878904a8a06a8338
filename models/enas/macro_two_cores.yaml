# The macro space, small enough to search and retrain on two cores in under half an hour.
model: enas
network_type: cnn
cnn_space: macro
image_shape: 32

num_layers: 6
width: 16
search_width: 16
dropout: 0.1

# Each stage ends at whichever limit comes first, so a large data set takes no longer.
num_epochs: 30
max_steps: 9000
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
