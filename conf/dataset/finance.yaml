# Finance CPT: simulated returns, downloaded on first use; not for commercial use.
module: fantom_cli.data.field.finance
