# The BatchNorm variant's recipe.
name: adam
optimizer: adam
lr: 1e-3
weight_decay: 2e-5 # the gradient of a penalty of 1e-5 Σw²
schedule: steps # 1, 0.5, 0.1 and 0.1 times the learning rate, by quarters of the run
batch_size: 128
epochs: 4
