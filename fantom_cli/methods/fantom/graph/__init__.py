"""Graphs for given regimes: one search by evidence, and a learned posterior that reads it."""
