# Averages the weights of the last epochs. The average is saved if it validates at least as well as any other state.
swa:
  _target_: pytorch_lightning.callbacks.StochasticWeightAveraging
  swa_lrs: ${sgd_or_adam:0.02,1e-4}
  annealing_epochs: 1
