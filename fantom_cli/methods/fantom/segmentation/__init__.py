"""The default regime search: partitions from several views, compared by one criterion."""
