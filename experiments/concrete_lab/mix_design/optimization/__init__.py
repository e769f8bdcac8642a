"""Multi-objective search and Pareto ranking."""
