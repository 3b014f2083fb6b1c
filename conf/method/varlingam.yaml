# VAR-LiNGAM: a linear graph, oriented by non-Gaussian noise.
module: fantom_cli.methods.baselines.varlingam
