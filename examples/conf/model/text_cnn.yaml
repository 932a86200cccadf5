# The class, and its own arguments. dpcnn adds vocabulary_size and labels.
_target_: text_cnn.TextCNN
dim: 128
widths: [3, 4, 5]
filters: 100
dropout: 0.5
