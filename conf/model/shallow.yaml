# The paper's baseline: region embedding, ReLU, maximum, linear.
defaults:
  - dpcnn
  - _self_

name: shallow
depth: 1
