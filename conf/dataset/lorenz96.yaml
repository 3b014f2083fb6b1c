# Lorenz-96: a simulated chaotic ring.
module: fantom_cli.data.field.lorenz96
