"""Some layers put a few ops into the graph for each step or tap, so their number has to stay sane."""

from caffepy.errors import ShapeError

MOST_UNROLLED = 2**14


def unrolled(count: int, what: str) -> int:
    if count > MOST_UNROLLED:
        raise ShapeError(f"it has {count} {what}, but the limit is {MOST_UNROLLED}")
    return count
