"""`fantom-tables`, and the papers' tables."""
