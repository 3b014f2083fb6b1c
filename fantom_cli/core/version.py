"""The version, which every run records and every key covers."""

__version__ = "0.4.0"
