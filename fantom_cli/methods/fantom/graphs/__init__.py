"""The graphs: nonlinear, heteroscedastic mechanisms, and the search over their parents."""
