"""`caffe.draw`: a net's definition as a picture."""

from pathlib import Path
from typing import Any

from google.protobuf import text_format

from caffepy.errors import Error, InputError
from caffepy.formats import files, netfile
from caffepy.schema import messages as pb
from caffepy.scripting.diagram import to_dot

__all__ = ["draw_net", "draw_net_to_file", "get_pydot_graph"]

_TEXT_FORMATS = ("dot", "gv", "raw")
_PICTURE_FORMATS = ("svg", "png", "pdf", "jpg", "jpeg", "gif", "ps", "eps")


def render(dot: str, extension: str) -> bytes:
    if (kind := extension.lower()) in _TEXT_FORMATS:
        return dot.encode()
    if kind not in _PICTURE_FORMATS:
        known = ", ".join((*_TEXT_FORMATS, *_PICTURE_FORMATS))
        raise InputError(f'a net cannot be drawn as "{extension}"', help=f"end the file's name in one of {known}")
    try:
        import pygraphviz
    except ImportError:
        help = 'pip install "pygraphviz>=2", which has Graphviz inside; or write a .dot file'
        raise Error(f"drawing as {kind} needs the pygraphviz package", help=help) from None
    return bytes(pygraphviz.AGraph(string=dot).draw(format=kind, prog="dot"))


def write(dot: str, path: files.PathLike) -> None:
    """In the format that the file's name ends in."""
    files.write(path, render(dot, Path(path).suffix[1:]))


def _current(given: pb.NetParameter) -> pb.NetParameter:
    """In today's format. It goes by text, since the message may come from a fork's own `caffe_pb2`."""
    if not hasattr(given, "layer") or not hasattr(given, "CopyFrom"):
        help = "fill a caffe_pb2.NetParameter by text_format.Merge, or run `caffepy draw`"
        raise InputError(f"drawing takes a NetParameter, not a {type(given).__name__}", help=help)
    net = type(given)()
    net.CopyFrom(given)
    for layer in (*net.layer, *net.layers, *(old.layer for old in net.layers if old.HasField("layer"))):
        layer.ClearField("blobs")
    return netfile.parse_net(text_format.MessageToString(net), "the net").net


def draw_net(
    caffe_net: pb.NetParameter, rankdir: str, ext: str = "png", phase: int | None = None, display_lrm: bool = False
) -> bytes:
    """With no phase, the layers of both. `display_lrm` adds their lr_mult."""
    return render(to_dot(_current(caffe_net), rankdir, phase, with_rates=display_lrm), ext)


def draw_net_to_file(
    caffe_net: pb.NetParameter,
    filename: files.PathLike,
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    write(to_dot(_current(caffe_net), rankdir, phase, with_rates=display_lrm), filename)


def get_pydot_graph(
    caffe_net: pb.NetParameter,
    rankdir: str,
    label_edges: bool = True,
    phase: int | None = None,
    display_lrm: bool = False,
) -> Any:
    try:
        import pydot
    except ImportError:
        raise Error("get_pydot_graph needs the pydot package", help="pip install pydot, or use draw_net") from None
    dot = to_dot(_current(caffe_net), rankdir, phase, label_edges=label_edges, with_rates=display_lrm)
    graphs: Any = pydot.graph_from_dot_data(dot)
    return graphs[0]
