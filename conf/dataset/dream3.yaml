# DREAM3: simulated gene expression, downloaded on first use.
module: fantom_cli.data.field.dream3
