# @package _global_
# The BatchNorm and PReLU variant for toxic comments. It reads word vectors, not regions.
defaults:
  - dpcnn@model
  - _self_
  - override /recipe: adam

model:
  name: dpcnn_bn
  channels: 64
  region_size: 1
  vocabulary_size: 100_000
