"""The parts of a simulated series: graphs, equations, noise and flaws."""
