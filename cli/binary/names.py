"""Telling the `caffe` binary's command lines from caffepy's own."""

from collections.abc import Sequence

_COMMANDS = ("train", "test", "time")
_ONLY_CAFFES = {
    "solver", "model", "phase", "sigint_effect", "sighup_effect", "flagfile", "log_dir", "logtostderr",
    "alsologtostderr", "minloglevel",
}  # fmt: skip
_ALSO_OURS = {"gpu", "weights", "snapshot", "iterations", "stage", "level"}


def _is_caffe_flag(word: str) -> bool:
    name = word.partition("=")[0].lstrip("-")
    return word.startswith("-") and (name in _ONLY_CAFFES or (name in _ALSO_OURS and not word.startswith("--")))


def is_caffe_call(words: Sequence[str]) -> bool:
    """Caffe's flags may come before the command."""
    heads = words if words and words[0].startswith("-") else words[:1]
    return "device_query" in heads or (any(word in _COMMANDS for word in heads) and any(map(_is_caffe_flag, words)))
