# The root of every run's settings. Groups lower in this list may choose those above them.
defaults:
  - dpcnn_schema
  - launching
  - _self_
  - recipe: tuned
  - tv: none
  - vectors: none
  - teacher: none
  - logger: wandb
  - callbacks: null
  - dataset: demo
  - model: dpcnn
  - sweeps: null

seed: 0
resume: null # a run's folder, to go on from its last.ckpt
baseline: ${dataset.baseline} # whether to fit the linear part, and show its figures
blend: ${baseline} # whether the saved model blends it with the network
init_from: null # a model folder to go on from
checkpoint_minutes: 5

callbacks: {} # by name, each with a _target_

trainer: # and any other argument of Lightning's Trainer
  max_epochs: null # null leaves it to the recipe
  max_steps: null
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto # bf16-mixed where the device has it natively, else 32-true

# What a dataset's file does not set. Settings for reading files default to "work it out": see docs/own-data.md.
dataset:
  dir: null
  train: null
  val: null
  test: null
  split_seed: 0
  folds: null # for cross-validation: how many folds the training rows are cut into
  fold: 0 # the one that is the validation set
  fraction: 1.0 # the share of the training rows that is used
  baseline: false
  min_updates: ${if_set:${init_from},1000,3000}
  download: null
  paper: # read by recipe=paper and tv=paper
    epochs: 30
    dropout: 0.5
    lr: 0.05
    region_size: 3
    without_tv: {}
    tv_dim: 100
    tv_epochs: 10
    tv_max_regions: 60_000_000
    errors: {}

recipe:
  momentum: 0.9
  min_updates: 0
  clip_norm: null
  label_smoothing: 0.0
  word_dropout: 0.0
  class_weights: false
  patience: null
  region_size: 3
  dropout: 0.5

model:
  vocabulary_size: 30_000

tv:
  inputs: [words, ngrams]
  dim: ${dataset.paper.tv_dim}
  epochs: ${dataset.paper.tv_epochs}
  max_regions: ${dataset.paper.tv_max_regions}
  words: 30_000
  ngrams: 200_000
  min_count: 5
  batch_size: 8192
  path: null
  span: 8
  lr: 5e-3
  seed: 0

vectors:
  path: null
  model: null
  dim: null
  max_words: 100_000
  trainable: false

trial: # filled in by a search
  storage: null
  number: null

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  output_subdir: null # a run writes its own config.yaml, once it knows that the folder is not another run's
  job:
    name: train
    chdir: false
  searchpath:
    - file://${dpcnn_root:}
  help:
    template: |
      Trains a DPCNN text classifier.

        python train.py                                       the built-in demo
        python train.py dataset=ag model.depth=15             the paper's AG run
        python train.py dataset=custom dataset.train=FILE     your own data
        python train.py -m model.region_size=1,3,5            a sweep
        python train.py sweeps=depth dataset=ag               a sweep from sweeps/
        python train.py callbacks=early_stopping logger=csv   stock Lightning parts
        python train.py resume=RUN_DIR                        go on with a stopped run

      Choose a group with group=name:

      $APP_CONFIG_GROUPS
      Set a value with key=value, as in recipe.lr=0.1:

      $CONFIG
