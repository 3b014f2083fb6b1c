"""How a table is laid out in a text file or a spreadsheet."""
