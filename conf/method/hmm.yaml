# A Gaussian hidden Markov model: regimes only, their count by BIC.
module: fantom_cli.methods.baselines.hmm
