name: wandb
project: null # WANDB_PROJECT if that is set, else dpcnn
entity: null
mode: auto # online if you are logged in, else offline
group: null
run_name: null
tags: [] # beside those for the data and the model
dir: null
upload_text: false
upload_model: false
