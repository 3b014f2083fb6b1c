# A simulated ring of four variables.
module: ring
