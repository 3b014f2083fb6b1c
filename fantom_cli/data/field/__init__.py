"""The benchmarks that papers on causal discovery in time series report."""
