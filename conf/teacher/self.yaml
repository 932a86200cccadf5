# A first model with the run's own settings labels the pool.
name: self
epochs: 15
max_texts: 100_000
temperature: 1.0 # its scores are calibrated
