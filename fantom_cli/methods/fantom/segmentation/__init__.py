"""The regime search: partitions are proposed in several ways, and compared by one criterion."""
