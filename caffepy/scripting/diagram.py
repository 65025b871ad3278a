"""A net's layers as a graph in Graphviz's DOT language."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from caffepy.blob import Shape
from caffepy.errors import InputError
from caffepy.schema import messages as pb

DIRECTIONS = ("TB", "LR", "BT", "RL")

_COLOURS = (
    (("Loss", "Accuracy"), "#f6c9c9"),
    (("Input", "Data"), "#e4e4e4"),
    (("onvolution",), "#bcd8f5"),
    (("InnerProduct", "Embed", "LSTM", "RNN"), "#dccbf2"),
    (("Pooling",), "#fbdcae"),
    (("Concat", "Eltwise", "Slice", "Split", "Crop"), "#fbf3b9"),
)
"""By how the type's name ends."""
_OTHER_COLOUR = "#d3ebcd"
_FONT = 'fontname="Helvetica"'


def _text(words: str) -> str:
    """For an HTML-like label, where a backslash is special too."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in words)
    return html.escape(shown).replace("\\", "\\\\") or " "


def _only_by_phase(rule: pb.NetStateRule) -> bool:
    return all(field.name == "phase" for field, _ in rule.ListFields())


def _may_run(layer: pb.LayerParameter, phase: int) -> bool:
    """At some stage and level."""

    def fits(rule: pb.NetStateRule) -> bool:
        return not rule.HasField("phase") or rule.phase == phase

    included = not layer.include or any(map(fits, layer.include))
    return included and not any(fits(rule) and _only_by_phase(rule) for rule in layer.exclude)


def _links(layers: Sequence[pb.LayerParameter], phases: Sequence[int]) -> list[tuple[int | None, int | None, str]]:
    """(maker, reader, blob), with None for a blob that no layer makes, or that none reads."""
    links: dict[tuple[int | None, int | None, str], None] = {}
    for phase in phases:
        makers: dict[str, list[int]] = {}
        for at, layer in enumerate(layers):
            if not _may_run(layer, phase):
                continue
            for blob in layer.bottom:
                if blob not in makers:
                    links[None, at, blob] = None
                for maker in makers.get(blob, ()):
                    links[maker, at, blob] = None
            certain = all(map(_only_by_phase, (*layer.include, *layer.exclude)))
            for blob in layer.top:
                makers[blob] = [at] if certain else [*makers.get(blob, ()), at]
    read = {(maker, blob) for maker, _, blob in links}
    return [*links, *((at, None, blob) for at, x in enumerate(layers) for blob in x.top if (at, blob) not in read)]


def _sizes(options: Any, field: str) -> str:
    stem, given = field.removesuffix("_size"), getattr(options, field)
    if field != "dilation" and (options.HasField(f"{stem}_h") or options.HasField(f"{stem}_w")):
        return f"{getattr(options, f'{stem}_h')}x{getattr(options, f'{stem}_w')}"
    return str(given) if isinstance(given, int) else "x".join(map(str, given))


def _window(options: Any, *more: str) -> str:
    plain = {"kernel_size": "0", "stride": "1", "pad": "0"} | dict.fromkeys(more, "1")
    sizes = {field: _sizes(options, field) for field in plain}
    return ", ".join(f"{x.removesuffix('_size')} {sizes[x]}" for x in plain if sizes[x] not in ("", plain[x]))


def _rule(rule: pb.NetStateRule) -> str:
    words = [pb.Phase.Name(rule.phase)] if rule.HasField("phase") else []
    words += [*rule.stage, *(f"not {stage}" for stage in rule.not_stage)]
    words += [f"{x.replace('_', ' ')} {getattr(rule, x)}" for x in ("min_level", "max_level") if rule.HasField(x)]
    return ", ".join(words)


def _details(layer: pb.LayerParameter, with_rates: bool) -> list[str]:
    """The first is the type."""
    lines = [layer.type]
    if layer.HasField("convolution_param"):
        options = layer.convolution_param
        groups = f" in {options.group} groups" if options.group > 1 else ""
        lines += [f"{options.num_output} outputs{groups}", _window(options, "dilation")]
    elif layer.HasField("inner_product_param"):
        lines += [f"{layer.inner_product_param.num_output} outputs"]
    elif layer.type == "Pooling":
        pooling = layer.pooling_param
        lines = [
            f"Pooling, {pooling.PoolMethod.Name(pooling.pool)}",
            "global" * pooling.global_pooling,
            _window(pooling),
        ]
    elif layer.type == "Eltwise":
        lines = [f"Eltwise, {pb.EltwiseParameter.EltwiseOp.Name(layer.eltwise_param.operation)}"]
    elif layer.type == "Python":
        lines += [f"{layer.python_param.module}.{layer.python_param.layer}"]
    blocks = (layer.data_param, layer.image_data_param, layer.hdf5_data_param, layer.memory_data_param)
    lines += [f"batch {block.batch_size}" for block in blocks if block.HasField("batch_size")]
    if with_rates and layer.param:
        lines += ["lr_mult " + ", ".join(f"{spec.lr_mult:g}" for spec in layer.param)]
    lines += [f"only {_rule(rule)}" for rule in layer.include] + [f"except {_rule(rule)}" for rule in layer.exclude]
    return [lines[0], *filter(None, lines[1:])]


def _cell(layer: pb.LayerParameter, first: bool, with_rates: bool) -> str:
    colour = next((colour for endings, colour in _COLOURS if layer.type.endswith(endings)), _OTHER_COLOUR)
    details = "<BR/>".join(map(_text, _details(layer, with_rates)))
    gap = "<BR/>" if first else "  "
    return f'<TR><TD BGCOLOR="{colour}">{_text(layer.name)}{gap}<FONT POINT-SIZE="10">{details}</FONT></TD></TR>'


def _boxes(layers: Sequence[pb.LayerParameter], links: Sequence[tuple[int | None, int | None, str]]) -> dict[int, int]:
    """The first layer of each layer's box. One that works in place joins its maker's, if they have only each other."""
    makers: dict[int | None, list[int | None]] = {}
    readers: dict[int | None, list[int | None]] = {}
    for maker, reader, _ in links:
        makers.setdefault(reader, []).append(maker)
        readers.setdefault(maker, []).append(reader)
    boxes: dict[int, int] = {}
    for at, layer in enumerate(layers):
        maker, *others = makers.get(at, [None])
        in_place = len(layer.top) == 1 and layer.top == layer.bottom
        boxes[at] = boxes[maker] if in_place and maker is not None and not others and readers[maker] == [at] else at
    return boxes


def to_dot(
    net: pb.NetParameter,
    rankdir: str,
    phase: int | None = None,
    *,
    shapes: Mapping[str, Shape] | None = None,
    label_edges: bool = True,
    with_rates: bool = False,
) -> str:
    """A box for each layer, and an oval for each output. Names appear only in labels, never as identifiers."""
    if rankdir not in DIRECTIONS:
        raise InputError(f"rankdir must be one of {', '.join(DIRECTIONS)}, got {rankdir!r}")
    if phase not in (None, pb.TRAIN, pb.TEST):
        raise InputError(f"the phase must be TRAIN, TEST or None, got {phase!r}")
    phases = (pb.TRAIN, pb.TEST) if phase is None else (phase,)
    layers = [layer for layer in net.layer if any(_may_run(layer, each) for each in phases)]
    links = _links(layers, phases)
    boxes = _boxes(layers, links)
    cells: dict[int, list[str]] = {}
    for at, layer in enumerate(layers):
        cells.setdefault(boxes[at], []).append(_cell(layer, boxes[at] == at, with_rates))
    table = '<TABLE BORDER="0" CELLBORDER="1" CELLSPACING="0" CELLPADDING="4" COLOR="#666666">'
    title = f", labelloc=t, label=<{_text(net.name)}>" if net.name else ""
    lines = [
        f"graph [rankdir={rankdir}, ranksep=0.3, {_FONT}{title}];",
        f"node [shape=plain, fontsize=12, {_FONT}];",
        f'edge [color="#666666", arrowsize=0.7, fontsize=10, {_FONT}];',
        *(f"layer{at} [label=<{table}{''.join(rows)}</TABLE>>];" for at, rows in cells.items()),
    ]
    ovals: dict[tuple[str, bool], str] = {}
    for maker, reader, blob in links:
        ends = [None if at is None else f"layer{boxes[at]}" for at in (maker, reader)]
        if ends[0] == ends[1]:
            continue
        words = [] if maker is None or reader is None or blob == layers[boxes[maker]].name else [_text(blob)]
        words += ["x".join(map(str, shapes[blob]))] if shapes and shapes.get(blob) else []
        start, end = (end or ovals.setdefault((blob, maker is None), f"blob{len(ovals)}") for end in ends)
        label = f" [label=< {'<BR/> '.join(words)}>]" if words and label_edges else ""
        lines.append(f"{start} -> {end}{label};")
    lines += [f"{node} [shape=oval, height=0.3, label=<{_text(blob)}>];" for (blob, _), node in ovals.items()]
    return "digraph net {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
