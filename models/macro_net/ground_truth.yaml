# The searches that docs/search_quality.md judges: the benchmark's 50 epochs at a quarter of its width.
model: macro_net
width: 8
final_options: --width 32
train_batch_size: 64
learning_rate: 0.05
