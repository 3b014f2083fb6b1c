"""Data and a request go in, scored tables come out. Nothing here knows of Hydra."""
