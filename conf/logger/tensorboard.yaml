# Lightning's TensorBoardLogger, in tensorboard/ under the run's folder.
name: tensorboard
