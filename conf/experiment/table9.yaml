# @package _global_
# Heteroscedastic noise, 10 variables and 3 regimes.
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
      - method=complete,pcmci_plus,rhino,dynotears,varlingam,castor known_regimes=true
      - method=rpcmci n_regimes=3 time_limit=10800
      - method=castor,hmm,fantom_paper,fantom
    settings:
      - method=pcmci_plus method.test=rcot method.alpha=0.01
      - method=dynotears method.standardise=false method.l1=0.05 method.threshold=0.003
      - method=varlingam method.threshold=0.02 method.prune=false
      - method=castor method.linear=false method.standardise=true method.l1=0.001 method.threshold=0.01
      - method=hmm method.stickiness=1000000
      - method=fantom_paper method.sparsity_warmup=0
