"""What changed between regimes, and whether new rows look like any of them."""
