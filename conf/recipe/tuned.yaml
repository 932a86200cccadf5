# One recipe for any dataset. At this learning rate, clipping and smoothing are what keep a run from collapsing.
name: tuned
optimizer: sgd
lr: ${sgd_or_adam:0.25,1e-3}
weight_decay: 1e-4
schedule: linear # up for 5% of the run, then down to 0
batch_size: 100
epochs: null # null is default_epochs, or more if min_updates needs them
default_epochs: ${if_set:${init_from},5,${if_set:${teacher.name},5,15}} # with a teacher, an epoch includes the pool
min_updates: ${if_set:${.epochs},0,${dataset.min_updates}}
clip_norm: 1.0
label_smoothing: 0.1
word_dropout: 0.3
