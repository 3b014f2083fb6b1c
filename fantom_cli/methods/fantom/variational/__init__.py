"""The paper's model in PyTorch, in exchangeable parts: the default's first guess at the graphs."""
