"""Released import paths, whose code lives in `command`, `pipeline` and `store`."""
