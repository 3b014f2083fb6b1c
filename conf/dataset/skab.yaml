# A real water pump with an induced fault (SKAB), downloaded on first use.
module: fantom_cli.data.skab
