# A run on my_loader's sample: ./train_local_cpu.sh --config dataloaders/my_loader/config.yaml
model: my_model
dataloader: my_loader
dataset: dataloaders/my_loader/sample.txt  # CHANGE: your own file
num_epochs: 10
train_batch_size: 8
learning_rate: 0.01
