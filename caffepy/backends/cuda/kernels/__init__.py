"""Each function here prints a kernel in CUDA C for the tensors that it is given, and launches it."""
