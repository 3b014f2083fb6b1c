# @package _global_
# One sweep over several grids.
hydra:
  sweeper:
    _target_: hydra_plugins.fantom.GridSweeper
    params: {} # what every grid shares
    grids: [] # each a line of overrides, such as method=castor,rhino known_regimes=true
    file: null # a JSON file of further grids, each a list of overrides
    settings: [] # lines whose method.* go to every job that matches the rest of the line
