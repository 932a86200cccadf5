# A first model with the run's own settings labels the pool.
name: self
epochs: null # as long as the run would be without a teacher
max_texts: 100_000
temperature: 1.0 # its scores are calibrated
