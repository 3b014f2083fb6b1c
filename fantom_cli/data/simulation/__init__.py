"""The parts of a simulated series: graphs, equations and flaws."""
