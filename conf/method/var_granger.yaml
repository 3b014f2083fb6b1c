# Multivariate Granger causality (statsmodels): one summary graph, without lag 0.
module: fantom_cli.methods.baselines.var_granger
