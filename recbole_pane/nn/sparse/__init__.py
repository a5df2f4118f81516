"""Sparse products, their kernels, and propagation over graphs."""
