"""Runs as tables: those of a sweep, and those of the papers."""
