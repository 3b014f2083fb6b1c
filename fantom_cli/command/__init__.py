"""The command line, through Hydra: settings, help, errors, jobs and sweeps."""
