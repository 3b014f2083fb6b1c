# NetSim: simulated fMRI, downloaded on first use.
module: fantom_cli.data.field.netsim
