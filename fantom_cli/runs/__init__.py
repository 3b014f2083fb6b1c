"""Looking up earlier runs."""
