"""The kernels. A call does one item of work; all sizes come at run time, in floats rather than bytes."""
