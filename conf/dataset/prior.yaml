# A simulated system from the prior that the arrows' probabilities are learned from.
module: fantom_cli.methods.fantom.prior.dataset
