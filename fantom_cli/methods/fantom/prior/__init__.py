"""Simulated systems with known graphs, from which the probability of an arrow is learned."""
