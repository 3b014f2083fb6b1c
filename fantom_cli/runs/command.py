from fantom_cli.command.launch import find_run as find_run
