"""The names of pycaffe's compiled module."""

import caffe

# Scripts test `type(net.params[name]) is BlobVec`.
BlobVec = BoolVec = DtypeVec = IntVec = LayerVec = NetVec = RawBlobVec = StringVec = list
__version__ = caffe.__version__


def __getattr__(name: str) -> object:
    if name in ("LayerParameter", "SolverParameter"):
        from caffepy.schema import messages

        return getattr(messages, name)
    if name not in caffe.__all__:
        raise AttributeError(f"module 'caffe._caffe' has no attribute {name!r}")
    return getattr(caffe, name)
