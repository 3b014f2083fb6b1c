# @package _global_
# The initial window and the shortest regime, with 40 variables.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: heteroscedastic
      dataset.n_nodes: 40
      dataset.regime_lengths: "[2000,3000],[2000,3000,2000],[2000,3000,2000,2500]"
      seed: 0,1,2
    grids:
      - method=fantom_paper method.window=1000 method.min_regime_length=900 method.iterations=4
      - method=fantom_paper method.window=1500 method.min_regime_length=1200 method.iterations=4
      - method=fantom method.window=1000 method.min_regime_length=900
      - method=fantom method.window=1500 method.min_regime_length=1200
    settings:
      - method=fantom_paper method.sparsity_warmup=0
