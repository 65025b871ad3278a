"""Large matrix products on several threads.

BLAS's own threads spin while they wait, which is several times slower beside any other busy process.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from caffepy.blob import Floats
from caffepy.formats.reals import Reals

Multiply = Callable[[Reals, Reals], Floats]
"""`np.matmul`, for two stacks of equally many matrices."""

_LEAST_SHARE = 2**25
"""Multiply-adds that are worth handing to a thread."""


@contextmanager
def threaded(threads: int) -> Iterator[Multiply]:
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:

        def multiply(left: Reals, right: Reals) -> Floats:
            result = np.empty((*left.shape[:2], right.shape[2]), np.float32)
            parts = max(1, min(threads, left.size * right.shape[2] // _LEAST_SHARE))

            def part(rows: Reals, out: Floats) -> None:
                with np.errstate(all="ignore"):
                    np.matmul(rows, right, out=out)

            shares = np.array_split(left, parts, 1), np.array_split(result, parts, 1)
            list((pool.map if parts > 1 else map)(part, *shares))
            return result

        yield multiply
