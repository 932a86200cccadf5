# Johnson and Zhang's recipe, with the settings that they used for each dataset.
name: paper
optimizer: sgd
lr: ${sgd_or_adam:${paper:lr},1e-3}
weight_decay: 1e-4
schedule: drop # to a tenth after 80% of the run
batch_size: 100
epochs: ${dataset.paper.epochs}
region_size: ${paper:region_size}
dropout: ${dataset.paper.dropout}
