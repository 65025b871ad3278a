"""A small language for vector kernels, and its compiler."""
