# LPCMCI (tigramite): a graph that allows for hidden common causes.
module: fantom_cli.methods.baselines.lpcmci
