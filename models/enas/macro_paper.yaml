# The macro space at the sizes of the authors' scripts, for CIFAR-10 on a GPU. Epochs, batch, decay and
# dropout are left to the defaults, which are theirs, and differ between a search and a final run.
# The authors' published network has 24 layers, which its fixed_arc sets.
model: enas
network_type: cnn
cnn_space: macro

num_layers: 12
width: 96
search_width: 36
