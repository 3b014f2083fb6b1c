"""Time in a table: how stamps are spelt, which column is the clock, and the order of the rows."""
