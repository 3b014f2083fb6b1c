"""The search over all mechanisms' parents, and the edges that are read from it."""
