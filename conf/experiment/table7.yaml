# @package _global_
# Raw and standardised data, with 10 variables.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: heteroscedastic
      dataset.n_nodes: 10
      dataset.n_regimes: 2,3
      dataset.standardise: false,true
      seed: 0,1,2
    grids:
      - method=castor known_regimes=true
      - method=fantom_paper,fantom
    settings:
      - method=castor method.linear=false method.standardise=false method.l1=0.001 method.threshold=0.01
      - method=fantom_paper method.sparsity_warmup=0
