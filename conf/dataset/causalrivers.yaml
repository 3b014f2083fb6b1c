# CausalRivers: real discharge during a flood, downloaded on first use.
module: fantom_cli.data.field.causalrivers
