"""The CUDA back end. Only `device`, `compiler` and `libraries` touch CuPy or NVIDIA's libraries."""
