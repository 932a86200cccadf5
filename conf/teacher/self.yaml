# A first model with the run's own settings labels the pool, and the student goes on from its weights.
name: self
epochs: null # as long as the run would be without a teacher
max_texts: 100_000
temperature: 1.0
