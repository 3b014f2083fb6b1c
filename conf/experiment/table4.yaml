# @package _global_
# The noise model: Gaussian, a plain spline, or a conditional flow.
defaults:
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.noise: heteroscedastic
      dataset.n_nodes: 10
      seed: 0,1,2
    grids:
      - method=fantom_paper_gauss,fantom_paper_spline,fantom_paper,fantom dataset.n_regimes=1 known_regimes=true
      - method=fantom_paper_gauss,fantom_paper_spline,fantom_paper,fantom dataset.n_regimes=2
    settings:
      - method=fantom_paper_gauss method.sparsity_warmup=0
      - method=fantom_paper_spline method.sparsity_warmup=0
      - method=fantom_paper method.sparsity_warmup=0
