# my_model's own options. The project's config.yaml overrides them if it names this model, and
# flags override both; `build/trellis train --model my_model --help` lists them all.
model: my_model
dataset: demo  # CHANGE: built in and synthetic; try a folder with a subfolder of images for each class
num_epochs: 5
train_batch_size: 64
learning_rate: 0.01
lr_schedule: cosine

stages: 3
width: 16
dropout: 0.1
