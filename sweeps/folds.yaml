# @package _global_
# Five-fold cross-validation.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset.folds: 5
      dataset.fold: 0,1,2,3,4
