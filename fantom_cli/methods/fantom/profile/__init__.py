"""Regimes as they show over tens of rows: in the level, rhythm and shape of each variable."""
