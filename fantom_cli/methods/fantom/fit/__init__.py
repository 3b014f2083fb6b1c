"""Fitting the stored mechanisms to given parents and regimes: sparse Bayesian regression."""
