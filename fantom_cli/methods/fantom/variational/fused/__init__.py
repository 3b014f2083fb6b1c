"""The default parts in NumPy, with their gradients written out: the first stage on a CPU."""
