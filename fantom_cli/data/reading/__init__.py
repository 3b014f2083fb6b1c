"""From a file's cells and signals to numbers, names, times and labels."""
