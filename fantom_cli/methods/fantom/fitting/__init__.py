"""One variable's nonlinear, heteroscedastic mechanism: its fit, and the evidence for a parent."""
