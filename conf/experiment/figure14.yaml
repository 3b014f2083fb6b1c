# @package _global_
# Regime detection under heteroscedastic noise, with 10 variables and 3 regimes.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: heteroscedastic
      dataset.n_nodes: 10
      dataset.n_regimes: 3
      seed: 0,1,2
    grids:
      - method=kcp,hmm,castor,fantom_paper,fantom
    settings:
      - method=kcp method.penalty=2
      - method=hmm method.stickiness=1000000
      - method=castor method.linear=false method.standardise=true method.l1=0.001 method.threshold=0.01
      - method=fantom_paper method.sparsity_warmup=0
