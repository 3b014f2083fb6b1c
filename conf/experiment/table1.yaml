# @package _global_
# Ten variables and three regimes, under both kinds of noise.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: non_gaussian,heteroscedastic
      dataset.n_nodes: 10
      dataset.n_regimes: 3
      seed: 0,1,2
    grids:
      - method=complete,pcmci_plus,rhino,dynotears,varlingam,castor,cdnod known_regimes=true
      - method=rpcmci n_regimes=3 time_limit=10800
      - method=castor,hmm
      - method=fantom_paper_non_gaussian dataset.noise=non_gaussian
      - method=fantom_paper dataset.noise=heteroscedastic
      - method=fantom
    settings:
      - method=pcmci_plus dataset.noise=non_gaussian method.test=parcorr method.alpha=0.01
      - method=dynotears dataset.noise=non_gaussian method.standardise=true method.l1=0.05 method.threshold=0.03
      - method=varlingam dataset.noise=non_gaussian method.threshold=0.05
      - method=castor dataset.noise=non_gaussian method.linear=false method.standardise=true method.l1=0.01 method.threshold=0.15
      - method=cdnod dataset.noise=non_gaussian method.alpha=0.01 method.test=fisherz
      - method=hmm dataset.noise=non_gaussian method.stickiness=1000
      - method=pcmci_plus dataset.noise=heteroscedastic method.test=rcot method.alpha=0.01
      - method=dynotears dataset.noise=heteroscedastic method.standardise=false method.l1=0.05 method.threshold=0.003
      - method=varlingam dataset.noise=heteroscedastic method.threshold=0.02 method.prune=false
      - method=castor dataset.noise=heteroscedastic method.linear=false method.standardise=true method.l1=0.001 method.threshold=0.01
      - method=cdnod dataset.noise=heteroscedastic method.alpha=0.8 method.test=fisherz
      - method=hmm dataset.noise=heteroscedastic method.stickiness=1000000
      - method=fantom_paper_non_gaussian method.sparsity_warmup=0
      - method=fantom_paper method.sparsity_warmup=0
