"""How large things may be, and how much memory there is. docs/limits.md lists the limits."""

import math
from collections.abc import Iterator
from pathlib import Path

from caffepy.errors import LimitError

MOST_LAYERS = 100_000
MOST_UNROLLED = 50_000
"""Parts that one layer is spelt out in, such as time steps."""
LARGEST_PROTOTXT = 2**26
LARGEST_TEXT = 2**31
LARGEST_PROTOBUF = 2**31 - 1

_ALWAYS_FITS = 2**26
_SMALLER = "use a smaller batch or input, or a machine with more memory"
_ROOT = Path("/")


def amount(size: float) -> str:
    """Of bytes, in powers of two."""
    return f"{size / 2**30:,.2f} GB" if size >= 2**30 else f"{size / 2**20:.0f} MB"


def _stated(file: Path, key: str = "") -> float:
    """The number after `key`. A missing file, "max" and "unlimited" set no limit."""
    try:
        return int(file.read_text().partition(key)[2].split()[0] if key else file.read_text())
    except (OSError, ValueError, IndexError):
        return math.inf


def _control_groups() -> Iterator[Path]:
    """Ours and those around it, in both versions. In a container the outermost folder is the container's own."""
    try:
        lines = (_ROOT / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller in ("", "memory"):
            own = Path(group.lstrip("/"))
            yield from (_ROOT / "sys/fs/cgroup" / controller / folder for folder in (own, *own.parents))


def memory() -> tuple[float, str]:
    """The most bytes that this process could ever have, swap included, and who says so. Only Linux tells."""
    ram, swap = (1024 * _stated(_ROOT / "proc/meminfo", key) for key in ("MemTotal:", "SwapTotal:"))
    groups = list(_control_groups())

    def least(*names: str) -> float:
        return min((_stated(group / name) for group in groups for name in names), default=math.inf)

    allowed = least("memory.max", "memory.limit_in_bytes") + min(swap, least("memory.swap.max"))
    return min(
        (ram + swap, "this machine has"),
        (min(allowed, least("memory.memsw.limit_in_bytes")), "this container or cgroup allows"),
        (_stated(_ROOT / "proc/self/limits", "Max address space"), "ulimit -v allows"),
        key=lambda limit: limit[0],
    )


def fits(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= memory()[0]


def require_memory(size: float, what: str, help: str = _SMALLER) -> None:
    """`size` has to be a lower bound, in bytes that are really written to, so that nothing that fits is refused.

    Linux grants memory that it does not have, and kills the process that uses it.
    """
    if not fits(size):
        most, who = memory()
        raise LimitError(f"{what} would need at least {amount(size)} of memory, but {who} {amount(most)}", help=help)


def require_unrollable(count: int, parts: str) -> None:
    if count > MOST_UNROLLED:
        raise LimitError(f"has {count:,} {parts}, but a layer may have at most {MOST_UNROLLED:,}")
