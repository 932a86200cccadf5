# @package _global_
# AG News (Zhang, Zhao and LeCun, 2015).
defaults:
  - /benchmark@_here_
  - override /recipe: paper
  - override /tv: paper
  - _self_

dataset:
  name: ag
  text: [1, 2]
  classes: [World, Sports, Business, Sci/Tech]
  escapes: [ag]
  download:
    url: https://s3.amazonaws.com/fast-ai-nlp/ag_news_csv.tgz
    checksum: sha256:9a8c300eabb45750237fcc669f61cb8a3448f3ef6f6098e1ce340e444f6872be
    file_md5s: [b1a00f826fdfbd249f79597b59e1dc12, d52ea96a97a2d943681189a97654912d]
  paper:
    epochs: 50
    region_size: 5
    lr: 0.05
    dropout: 0.5
    tv_dim: 100
    tv_epochs: 10
    errors: {dpcnn_with_tv: 6.87, shallow_with_tv: 6.57}
