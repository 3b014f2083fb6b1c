# A suite of your own: a folder of tables, each with its truth.
module: fantom_cli.data.folder
