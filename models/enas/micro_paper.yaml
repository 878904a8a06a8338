# The micro space at the sizes of the authors' scripts, for CIFAR-10 on a GPU. Epochs, batch, decay and
# dropout are left to the defaults, which are theirs, and differ between a search and a final run.
# The paper's best result adds `cutout: 16` to the final run.
model: enas
network_type: cnn
cnn_space: micro

num_layers: 15
width: 36
search_layers: 6
search_width: 20
