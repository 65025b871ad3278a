"""caffepy under pycaffe's name, which is what existing scripts and Python layers import."""

import caffepy

__all__ = caffepy.__all__


def __getattr__(name: str) -> object:
    return getattr(caffepy, name)
