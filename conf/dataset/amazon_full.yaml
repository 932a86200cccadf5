# @package _global_
# Amazon reviews, five stars (Zhang, Zhao and LeCun, 2015).
defaults:
  - /benchmark@_here_
  - override /recipe: paper
  - override /tv: paper
  - _self_

dataset:
  name: amazon_full
  text: [1, 2]
  classes: [1 star, 2 stars, 3 stars, 4 stars, 5 stars]
  escapes: [newline]
  download:
    url: https://s3.amazonaws.com/fast-ai-nlp/amazon_review_full_csv.tgz
    checksum: sha256:4af62eeee139d0142e0747340b68646d23483d9475c33ea0641ee9175b423443
    file_md5s: [31b268b09fd794e0ca5a1f59a0358677, 0f1e78ab60f625f2a30eab6810ef987c]
  paper:
    epochs: 15
    region_size: 3
    lr: 0.025
    dropout: 0.0
    tv_dim: 300
    tv_epochs: 1
    errors: {dpcnn_with_tv: 34.81, dpcnn_without_tv: 35.61, shallow_with_tv: 36.24}
