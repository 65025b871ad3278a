"""Rewrites that make a graph cheaper and leave its outputs as they are.

Dead ops need no pass, since a graph is only what its outputs reach; nor do constants, which
know that they are constant.
"""

from collections.abc import Callable, Sequence

from caffepy.graph.core import Value
from caffepy.graph.passes.fusion import fuse
from caffepy.graph.passes.siblings import pair_reductions
from caffepy.graph.passes.simplify import Rewrite, simplify
from caffepy.graph.passes.strides import hoist_strides


def optimise(outputs: Sequence[Value], rewrite: Rewrite, takes_epilogue: Callable[[Value], bool]) -> list[Value]:
    """The back end says which ops it wants spelt otherwise, and which can apply an expression to their result."""
    return pair_reductions(fuse(hoist_strides(simplify(outputs, rewrite)), takes_epilogue))
