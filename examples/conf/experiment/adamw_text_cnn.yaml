# @package _global_
# A whole experiment in one file: python train.py --config-dir examples/conf +experiment=adamw_text_cnn
defaults:
  - override /model: text_cnn
  - override /callbacks: early_stopping
  - override /logger: csv

recipe:
  optimizer: adamw
  schedule: cosine
  weight_decay: 0.01

trainer:
  val_check_interval: 0.5
