from fantom_cli.pipeline.progress import RunMonitor as RunMonitor
