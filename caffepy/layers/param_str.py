"""The options of a Python layer that a built-in one stands in for."""

from typing import Any

from caffepy.errors import FieldError
from caffepy.layers.context import LayerContext


class ParamStr:
    """YAML, read as plain text: its tags are ignored, so nothing in it can run."""

    def __init__(self, layer: LayerContext, *known: str) -> None:
        import yaml

        text = layer.spec.python_param.param_str
        try:
            self._options: Any = yaml.load(text, yaml.BaseLoader) or {}
        except (yaml.YAMLError, RecursionError):
            self._options = None
        if not isinstance(self._options, dict):
            raise FieldError("param_str", f"must be a YAML mapping, got {text!r}")
        if unknown := sorted(self._options.keys() - set(known)):
            help = "if it is a changed copy of that layer, make its module importable"
            raise FieldError("param_str", f'has "{unknown[0]}", which {layer.type} does not take', help=help)

    def text(self, key: str) -> object:
        if key not in self._options:
            raise FieldError("param_str", f'lacks "{key}"')
        return self._options[key]

    def numbers(self, key: str) -> list[float]:
        """Empty if it is left out."""
        given = self._options.get(key, [])
        try:
            return [float(item) for item in (given if isinstance(given, list) else [given])]
        except (TypeError, ValueError):
            raise FieldError("param_str", f'needs numbers for "{key}"') from None

    def number(self, key: str) -> float:
        if len(numbers := self.numbers(key)) != 1:
            raise FieldError("param_str", f'needs one number for "{key}"')
        return numbers[0]
