# @package _global_
# A GPU for work large enough to gain from it; otherwise, or if the fit fails there, the CPU.
defaults:
  - override /hydra/launcher: joblib

hardware:
  device: auto
  jobs: null # runs of a sweep at once; null is one for each core, and no two on one GPU
