# Granger causality, by least squares.
module: granger
