"""The papers' tables: what each shows, beside the published values."""
