"""The CUDA back end. Only `device` and `collectives` import CuPy, and only once a GPU is asked for."""
