# @package _global_
# The wind tunnel, scored on its summary graph.
defaults:
  - override /dataset: windtunnel
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      seed: 0
    grids:
      - method=complete,pcmci_plus,dynotears,varlingam,castor,cdnod known_regimes=true
      - method=rhino known_regimes=true seed=0,1,2
      - method=castor,hmm
      - method=fantom_paper_windtunnel max_lag=8 seed=0,1,2
      - method=fantom seed=0,1,2
    settings:
      - method=pcmci_plus method.test=rcot
      - method=castor method.linear=false
      - method=fantom_paper_windtunnel method.sparsity_warmup=0
