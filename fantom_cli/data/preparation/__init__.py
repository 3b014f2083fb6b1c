"""How each column is read: guessed once, stored with the model, and applied to any rows."""
