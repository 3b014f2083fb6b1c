# @package _global_
# Non-Gaussian noise, 10 variables and 3 regimes.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: non_gaussian
      dataset.n_nodes: 10
      dataset.n_regimes: 3
      seed: 0,1,2
    grids:
      - method=complete,pcmci_plus,rhino,dynotears,varlingam,castor,cdnod known_regimes=true
      - method=rpcmci n_regimes=3 time_limit=10800
      - method=castor,hmm,fantom_paper_non_gaussian,fantom
    settings:
      - method=pcmci_plus method.test=parcorr method.alpha=0.01
      - method=dynotears method.standardise=true method.l1=0.05 method.threshold=0.03
      - method=varlingam method.threshold=0.05
      - method=castor method.linear=false method.standardise=true method.l1=0.01 method.threshold=0.15
      - method=cdnod method.alpha=0.01 method.test=fisherz
      - method=hmm method.stickiness=1000
      - method=fantom_paper_non_gaussian method.sparsity_warmup=0
