"""The parts of pycaffe that lie above nets and solvers. The package `caffe` gives them under their old names."""
