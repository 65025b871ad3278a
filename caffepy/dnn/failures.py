"""Errors that `except cv2.error` catches too."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from caffepy.errors import Error

P = ParamSpec("P")
T = TypeVar("T")
_UNSPECIFIED = -2  # OpenCV's StsError.


def _restored(kind: type[Error], state: dict[str, object]) -> Error:
    """`kind` is the error's type within caffepy. A script that has not imported OpenCV cannot be catching its type."""
    if opencv_error := getattr(sys.modules.get("cv2"), "error", None):
        kind = _joined(kind, opencv_error)  # type: ignore[arg-type]
    error = kind.__new__(kind)
    vars(error).update(state)
    error.args = (error.message,)
    vars(error).update(code=_UNSPECIFIED, err=error.message, msg=str(error))
    return error


@functools.cache
def _joined(kind: type[Error], opencv_error: type[Exception]) -> type[Error]:
    if issubclass(kind, opencv_error):
        return kind
    members = {"__module__": kind.__module__, "__reduce__": lambda self: (_restored, (kind, vars(self)))}
    return type(kind.__name__, (kind, opencv_error), members)


def fails_like_opencv(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return function(*arguments, **keywords)
        except Error as error:
            raise _restored(type(error), vars(error)).with_traceback(error.__traceback__) from None

    return guarded
