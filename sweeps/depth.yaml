# @package _global_
# What each block of the pyramid adds. Depth 1 is ShallowCNN.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.depth: 1,3,5,7,9,11,13,15
