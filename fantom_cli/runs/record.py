from fantom_cli.store.record import FORMAT_VERSION as FORMAT_VERSION
