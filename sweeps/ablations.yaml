# @package _global_
# The paper's claims: the whole model, and then each choice undone alone.
defaults:
  - override /tv: paper

hydra:
  mode: MULTIRUN
  sweeper:
    ablations:
      - model.shortcut=false
      - model.activation=post
      - model.pooling=none
      - model.growth=2
      - tv=none
      - vectors.trainable=true # only where the command has word vectors
