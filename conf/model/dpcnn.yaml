# The paper's network. What the other built-in networks do not set, they take from here.
name: dpcnn
depth: 15
channels: 250
dropout: ${recipe.dropout}
region_size: ${recipe.region_size}
region_input: bow
shortcut: true
activation: pre # or post, as in the first ResNet
pooling: max # or none
growth: 1 # the channels are multiplied by this at each pooling, up to 4 × channels
