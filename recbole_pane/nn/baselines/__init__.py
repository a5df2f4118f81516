"""The solvers of the baselines."""
