# The paper's network. What the other built-in networks do not set, they take from here.
name: dpcnn
depth: 15
channels: 250
dropout: ${recipe.dropout}
region_size: ${recipe.region_size}
region_input: bow
