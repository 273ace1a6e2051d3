"""Describes arrays, frames and sparse matrices in memory to the core."""
