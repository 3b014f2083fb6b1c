# @package _global_
# Heteroscedastic noise with two lags.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: heteroscedastic
      dataset.n_nodes: 10,20,40
      dataset.n_regimes: 2,3
      dataset.max_lag: 2
      seed: 0,1,2
    grids:
      - method=fantom_paper,fantom
    settings:
      - method=fantom_paper method.sparsity_warmup=0
