# Keeps Lightning checkpoints of the best states, in checkpoints/ under the run's folder.
checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: val/error
  save_top_k: 1
