"""The switching structural causal model that a run stores, and every answer is read from."""
