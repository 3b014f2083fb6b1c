"""The command `fantom-tables`."""
