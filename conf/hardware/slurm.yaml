# @package _global_
# One Slurm job for each run, submitted as an array.
defaults:
  - override /hydra/launcher: submitit_slurm

hardware:
  device: auto
  partition: null # null is the cluster's default
  account: null
  gpus: 0 # for each job, as are cpus and memory_gb
  cpus: 2
  memory_gb: 8
  minutes: 240 # a job that reaches this is requeued, and goes on from its checkpoint
  requeues: 5 # how often it may
  array_width: 64 # jobs running at once

hydra:
  mode: MULTIRUN
  launcher:
    partition: ${hardware.partition}
    account: ${hardware.account}
    gpus_per_node: ${hardware.gpus}
    cpus_per_task: ${hardware.cpus}
    mem_gb: ${hardware.memory_gb}
    timeout_min: ${hardware.minutes}
    max_num_timeout: ${hardware.requeues}
    array_parallelism: ${hardware.array_width}
