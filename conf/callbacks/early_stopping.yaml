# Ends the run when the validation error has stopped falling.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/error
  patience: 5
