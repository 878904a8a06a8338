# The next run's options. They override models/my_model/config.yaml, and a flag overrides both;
# `build/trellis train --help` lists them all.
model: my_model
dataset: demo  # built in and synthetic; or the path of your own data
