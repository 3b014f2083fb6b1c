defaults:
  - _self_
  - dataset: synthetic
  - method: fantom
  - hardware: auto
  - tracking: mlflow
  - experiment: null

seed: 0
max_lag: ${oc.select:dataset.max_lag,1} # a whole number, or auto
n_regimes: null # null infers the count
known_regimes: false # true hands the method the true partition
forbid: [] # such as [{cause: a, effect: b, lag: 1}]; lag is optional, '*' is any variable
require: []
instantaneous: true # false allows no edge at lag 0
time_limit: null # seconds for the fit
objective: heldout_loglik # the entry of metrics.json that a search optimises
check_only: false # check the data and estimate the cost, without fitting
model: null # a run folder, whose model labels the regimes instead of a new fit
counterfactual: # with model, also write the data as they would have been
  regime: null # whose mechanisms would have held; null keeps those that did
  start: null # the first row that may differ; null is the earliest
  do: null # variables to hold, such as {valve: 1} or [["flow (l/s)", 2]]
forecast: null # with model, what follows the data: a number of rows, or a file of inputs and stamps
export: null # a folder for the data and their truth, as dataset=folder reads them; nothing is fitted
tuning: # in a sweep, each method's settings are chosen by the objective on some of the cases
  split: null # their share, such as 0.25; the table is of the others
  trials: 10 # for each method
figures: false # also write the figures as PNG and PDF
force: false # a sweep fits again what is already recorded

hydra:
  run:
    dir: outputs/runs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
  # run.json holds the config. Hydra's copy would be overwritten before the input is checked.
  output_subdir: null
  job:
    name: fantom
    chdir: false
  job_logging:
    formatters:
      simple:
        format: "%(asctime)s %(levelname)s %(message)s"
    handlers:
      console:
        class: fantom_cli.command.console.ConsoleHandler
        stream: ext://sys.stderr
      file:
        delay: true
        encoding: utf-8
    root:
      level: WARNING
    loggers:
      fantom_cli:
        level: INFO
  callbacks:
    sweep:
      _target_: fantom_cli.command.sweep.SweepSetup
