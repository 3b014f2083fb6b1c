"""What changed, is it happening again, and what if: each read from the switching model."""
