# Every possible edge: the score that any graph must beat.
module: fantom_cli.methods.baselines.complete
