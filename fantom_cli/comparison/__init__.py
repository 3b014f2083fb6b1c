"""A sweep's runs as a table over its seeds."""
