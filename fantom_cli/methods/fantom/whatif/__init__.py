"""The fitted mechanisms as plain arrays, run forward under an intervention."""
