"""Statistical tools, each written once. None knows of graphs or regimes."""
