# @package _global_
# What more labelled rows would give.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset.fraction: 0.1,0.25,0.5,1.0
