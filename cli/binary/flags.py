"""Command lines in the syntax of gflags, which neither click nor argparse accepts in full."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from click import UsageError

from caffepy.errors import suggestion

_TRUTHS = dict.fromkeys(("1", "t", "true", "y", "yes"), True) | dict.fromkeys(("0", "f", "false", "n", "no"), False)
_MOST_FLAG_FILES = 100


class Flag(NamedTuple):
    kind: type
    """bool, int or str."""
    default: Any = None
    help: str = ""
    """A flag without one is not listed."""
    choices: Sequence[str] = ()
    least: int = -(2**31)

    def value(self, name: str, text: str) -> Any:
        if self.kind is bool:
            if text.lower() not in _TRUTHS:
                raise UsageError(f'{name} must be true or false, got "{text}"')
            return _TRUTHS[text.lower()]
        if self.kind is int:
            try:
                number = int(text, 16 if text.lower().startswith("0x") else 10)
            except ValueError:
                raise UsageError(f'{name} must be a whole number, got "{text}"') from None
            if not self.least <= number < 2**31:
                raise UsageError(f"{name} must be from {self.least} to {2**31 - 1}, got {number}")
            return number
        known = {choice.lower(): choice for choice in self.choices}
        if text and known and text.lower() not in known:
            raise UsageError(f'{name} must be one of {", ".join(self.choices)}, got "{text}"')
        return known.get(text.lower(), text) or self.default


Flags = Mapping[str, Flag]
GFLAGS = {
    "flagfile": Flag(str, help="Files with more flags, one on each line."),
    **dict.fromkeys(("fromenv", "tryfromenv", "undefok"), Flag(str)),
    **dict.fromkeys(("h", "help", "helpfull", "helpshort", "version"), Flag(bool, False)),
}


def listed(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def _from_files(paths: str) -> list[str]:
    words = []
    for path in listed(paths):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            words += [line.strip() for line in file if line.lstrip().startswith("-")]
    return words


def _from_environment(names: str, required: bool) -> list[str]:
    missing = [name for name in listed(names) if f"FLAGS_{name}" not in os.environ]
    if missing and required:
        raise UsageError(f"-fromenv needs the variable FLAGS_{missing[0]}")
    return [f"-{name}={os.environ[f'FLAGS_{name}']}" for name in listed(names) if name not in missing]


def parse(words: Sequence[str], flags: Flags) -> tuple[SimpleNamespace, list[str]]:
    """The flags' values, and the other words. Of a flag that is given twice, the last counts."""
    values = {name: flag.default for name, flag in flags.items()}
    left, arguments, unknown, files = deque(words), list[str](), [], 0
    while left and (word := left.popleft()) != "--":
        if not word.startswith("-") or word == "-":
            arguments.append(word)
            continue
        name, equals, text = word[1:].removeprefix("-").partition("=")
        name = name.replace("-", "_")
        if name not in flags:
            if name.startswith("no") and flags.get(name[2:], Flag(str)).kind is bool:
                values[name[2:]] = False
            else:
                unknown.append(name)
            continue
        if not equals and flags[name].kind is not bool and not left:
            raise UsageError(f"-{name} needs a value")
        text = text if equals else "true" if flags[name].kind is bool else left.popleft()
        values[name] = flags[name].value(f"-{name}", text)
        if name == "flagfile":
            if (files := files + 1) > _MOST_FLAG_FILES:
                raise UsageError(f"the flag file {text} includes itself")
            left.extendleft(reversed(_from_files(text)))
        elif name in ("fromenv", "tryfromenv"):
            left.extendleft(reversed(_from_environment(text, name == "fromenv")))
    for name in unknown:
        if {name, name.removeprefix("no")}.isdisjoint(listed(values["undefok"])):
            raise UsageError(f"there is no flag -{name}; {suggestion(name, list(flags)) or '-help lists them'}")
    return SimpleNamespace(**values), [*arguments, *left]


def describe(flags: Flags) -> str:
    rows = []
    for name, flag in flags.items():
        value = "|".join(flag.choices) or {bool: "", int: "N", str: "TEXT"}[flag.kind]
        default = f" Default: {flag.default}." if flag.default and flag.kind is not bool else ""
        rows += [f"  {f'-{name} {value}':37}{flag.help}{default}"] * bool(flag.help)
    return "\n".join(rows)
