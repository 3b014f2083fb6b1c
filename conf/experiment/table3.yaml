# @package _global_
# Seizure detection in ten patients of the TUH Seizure Corpus.
defaults:
  - override /dataset: tusz
  - override /hydra/sweeper: grids

hydra:
  sweeper:
    params:
      dataset.patient: 2,21,302,492,6440,6520,7128,7170,7936,8303
    grids:
      - method=fantom_paper_eeg,fantom
    settings:
      - method=fantom_paper_eeg method.sparsity_warmup=0
