# The next run's options. A flag overrides a line here; `build/trellis train --help` lists them all.
model: enas
dataset: demo             # built in and synthetic. Real text: scripts/get_data.sh ptb, then `ptb`
num_epochs: 5

# The child network. The paper's size is 1000, 1000 and 12.
shared_hid: 64
shared_embed: 64          # equal to shared_hid, since the output layer uses the embedding
num_blocks: 4             # nodes in a cell

# Its training, in a search and with --mode single.
optimizer: adam           # the paper's sgd at 20 is unstable in a search this small
learning_rate: 0.005
shared_max_step: 200      # weight updates in an epoch; 0 for the whole text

# The search.
controller_hid: 32
controller_lr: 0.01       # high, since this search is short
controller_max_step: 100  # controller updates in an epoch
derive_num_sample: 20     # cells sampled to pick the best
