"""From a net that trains to one that predicts: which layers stay, and what takes the place of the losses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from caffepy.errors import NetError
from caffepy.formats.netfile import NetFile
from caffepy.net.wiring import Entry
from caffepy.schema import messages as pb
from caffepy.tools.converting import drafts
from caffepy.tools.converting.drafts import Top

_JUDGING = ("Accuracy", "DetectionEvaluate", "EvalDetection", "SegAccuracy")
_LEARNING = ("onvolution", "InnerProduct", "Embed", "LSTM", "RNN", "Scale", "Bias", "PReLU")
_SYMMETRIC = ("ContrastiveLoss", "EuclideanLoss", "L1Loss", "SmoothL1Loss")


def data_layers(specs: Sequence[pb.LayerParameter]) -> list[pb.LayerParameter]:
    """Beside other sources, DummyData gives constants or noise that belong to the net."""
    sources = [spec for spec in specs if not spec.bottom and spec.type != "Parameter"]
    real = [spec for spec in sources if spec.type != "DummyData"]
    return [spec for spec in real or sources if spec.type != "Input"]


def _is_loss(spec: pb.LayerParameter) -> bool:
    return bool(spec.bottom) and ("Loss" in spec.type or any(spec.loss_weight))


def _predicting_layers(file: NetFile, state: pb.NetState, note: Callable[[str], None]) -> list[Entry]:
    """Those of the TEST phase. Where that lacks data or has no loss, the layers of other states stand in."""
    stages = {stage for spec in file.net.layer for rule in spec.include for stage in rule.stage}
    if not state.stage and "deploy" in stages:
        note('took the layers of the stage "deploy"')
        state = pb.NetState(phase=state.phase, level=state.level, stage=["deploy"])
    entries = drafts.chosen(file, state)
    others = [
        Entry(drafts.without_rules(spec), origin) for spec, origin in zip(file.net.layer, file.origins, strict=True)
    ]
    made = {top for entry in entries for top in entry.spec.top if top not in entry.spec.bottom}
    read = {bottom for entry in entries for bottom in entry.spec.bottom}
    for entry in others:
        if not entry.spec.bottom and made.isdisjoint(entry.spec.top) and not read.isdisjoint(entry.spec.top):
            entries.append(entry)
            made.update(entry.spec.top)
    if not any(_is_loss(entry.spec) for entry in entries):
        entries += [entry for entry in others if _is_loss(entry.spec) and made.issuperset(entry.spec.bottom)]
    order = {origin: index for index, origin in enumerate(file.origins)}
    return sorted(entries, key=lambda entry: order[entry.origin])


class _Wiring:
    def __init__(self, entries: Sequence[Entry], file: NetFile) -> None:
        self.specs = [entry.spec for entry in entries]
        self.sources = drafts.sources(entries, file)
        self.learned: set[int] = set()
        """The layers whose results depend on weights."""
        for index, spec in enumerate(self.specs):
            if spec.type.endswith(_LEARNING) or any(layer in self.learned for layer, _ in self.sources[index]):
                self.learned.add(index)

    def predictions(self, index: int) -> list[Top]:
        """Those bottoms of a loss that are not its targets."""
        kind, tops = self.specs[index].type, self.sources[index]
        if kind == "MultiBoxLoss":
            return tops[:3]
        return [top for top in tops[:2] if kind in _SYMMETRIC and top[0] in self.learned] or tops[:1]

    def ancestry(self, tops: Iterable[Top]) -> set[Top]:
        found = set(tops)
        for index in reversed(range(len(self.specs))):
            if any((index, at) in found for at in range(len(self.specs[index].top))):
                found.update(self.sources[index])
        return found

    def is_auxiliary(self, index: int, losses: Sequence[int]) -> bool:
        """Whether another loss of its type has the same target and more weight, as in GoogLeNet."""

        def task(at: int) -> object:
            return self.specs[at].type, self.sources[at][1:]

        def weight(at: int) -> float:
            return [*self.specs[at].loss_weight, 1.0][0]

        return any(task(other) == task(index) and weight(other) > weight(index) for other in losses)


def _detection_head(loss: pb.LayerParameter, fresh: Callable[[str], str]) -> Iterator[pb.LayerParameter]:
    """With the thresholds of SSD's own deploy nets."""
    options, (boxes, scores, priors) = loss.multibox_loss_param, loss.bottom[:3]
    steps: list[tuple[str, dict[str, Any]]] = [
        ("reshape", {"type": "Reshape", "reshape_param": {"shape": {"dim": [0, -1, options.num_classes]}}}),
        ("softmax", {"type": "Softmax", "softmax_param": {"axis": 2}}),
        ("flatten", {"type": "Flatten"}),
    ]
    if options.conf_loss_type == options.LOGISTIC:
        steps = [("sigmoid", {"type": "Sigmoid"})]
    for suffix, fields in steps:
        name = fresh(f"{loss.bottom[1]}_{suffix}")
        yield pb.LayerParameter(name=name, bottom=[scores], top=[name], **fields)
        scores = name
    name = fresh("detection_out")
    detection = pb.DetectionOutputParameter(
        num_classes=options.num_classes,
        share_location=options.share_location,
        background_label_id=options.background_label_id,
        code_type=pb.PriorBoxParameter.CodeType.Name(options.code_type),
        variance_encoded_in_target=options.encode_variance_in_target,
        nms_param={"nms_threshold": 0.45, "top_k": 400},
        keep_top_k=200,
        confidence_threshold=0.01,
    )
    yield pb.LayerParameter(
        name=name, type="DetectionOutput", bottom=[boxes, scores, priors], top=[name], detection_output_param=detection
    )


def _head(loss: pb.LayerParameter, fresh: Callable[[str], str], alone: bool) -> list[pb.LayerParameter]:
    """What the loss applies to its prediction before it compares. Most losses apply nothing."""
    if loss.type == "MultiBoxLoss":
        return list(_detection_head(loss, fresh))
    is_softmax = "Softmax" in loss.type or loss.type == "InfogainLoss"
    if not is_softmax and "Sigmoid" not in loss.type:
        return []
    name = fresh("prob" if alone else f"{loss.bottom[0]}_prob")
    top = loss.top[1] if len(loss.top) > 1 else name
    head = pb.LayerParameter(name=name, type="Softmax" if is_softmax else "Sigmoid", bottom=loss.bottom[:1], top=[top])
    if (axis := (loss.infogain_loss_param if loss.type == "InfogainLoss" else loss.softmax_param).axis) != 1:
        head.softmax_param.axis = axis
    return [head]


def _needed(wiring: _Wiring, losses: Sequence[int], auxiliary: Sequence[int]) -> set[Top]:
    """The predictions, any other results that need no more of the data than those, and all that they come from."""
    specs, sources = wiring.specs, wiring.sources
    judges = [index for index, spec in enumerate(specs) if spec.type in _JUDGING and spec.bottom]
    judged = {sources[index][0] for index in judges} - {sources[index][0] for index in auxiliary}
    needed = wiring.ancestry(judged.union(*map(wiring.predictions, losses)))
    read = {top for tops in sources for top in tops}
    ends = [
        (index, at)
        for index, spec in enumerate(specs)
        for at in range(len(spec.top))
        if (index, at) not in read and index not in (*judges, *losses, *auxiliary) and spec.bottom
    ]
    if not needed:
        return wiring.ancestry([top for top in ends if top[0] in wiring.learned] or ends)
    for ancestry in (wiring.ancestry([top]) for top in ends if top[0] in wiring.learned):
        beyond = {index for index, _ in ancestry - needed}
        if all(specs[index].bottom for index in beyond) and beyond.isdisjoint((*judges, *losses, *auxiliary)):
            needed |= ancestry
    return needed


def _settle(spec: pb.LayerParameter, note: Callable[[str], None]) -> None:
    if spec.batch_norm_param.HasField("use_global_stats") and not spec.batch_norm_param.use_global_stats:
        spec.batch_norm_param.use_global_stats = True
        note("BatchNorm uses its stored statistics, where the net said use_global_stats: false")
    if spec.detection_output_param.HasField("save_output_param"):
        spec.detection_output_param.ClearField("save_output_param")


def deploy(file: NetFile, state: pb.NetState, note: Callable[[str], None]) -> tuple[list[Entry], set[str]]:
    """The layers, still with their data layers, and those tops of the sources that are read."""
    entries = _predicting_layers(file, state, note)
    wiring = _Wiring(entries, file)
    specs, sources = wiring.specs, wiring.sources
    losses = [index for index, spec in enumerate(specs) if _is_loss(spec)]
    if not losses and not data_layers(specs) and not any(spec.type in _JUDGING for spec in specs):
        return entries, {top for spec in specs if not spec.bottom for top in spec.top}
    auxiliary = [index for index in losses if wiring.is_auxiliary(index, losses)]
    losses = [index for index in losses if index not in auxiliary]
    if auxiliary:
        note(f"left out the auxiliary heads of {', '.join(specs[index].name for index in auxiliary)}")
    needed = _needed(wiring, losses, auxiliary)
    kept = {index for index, _ in needed}
    if not any(specs[index].bottom for index in kept):
        raise NetError(f"{file.path} predicts nothing in the TEST phase", help="it may need a --stage or a --level")
    kept |= {index for index, spec in enumerate(specs) if spec.type == "Silence" and _hides(wiring, index, kept)}
    taken = {name for index in kept for name in (specs[index].name, *specs[index].top)}

    def fresh(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    made = {(specs[index].type, sources[index][0]) for index in kept if sources[index]}
    alone = len({sources[index][0] for index in losses if _head(specs[index], str, True)}) == 1
    result = []
    for index, entry in enumerate(entries):
        if index in losses:
            for last in _head(entry.spec, str, alone)[-1:]:
                if (last.type, sources[index][0]) not in made:
                    made.add((last.type, sources[index][0]))
                    result += [Entry(spec, entry.origin) for spec in _head(entry.spec, fresh, alone)]
        if index in kept:
            _settle(entry.spec, note)
            result.append(entry)
    return result, {specs[index].top[at] for index, at in needed if not specs[index].bottom}


def _hides(wiring: _Wiring, index: int, kept: set[int]) -> bool:
    """Whether a Silence layer still keeps spare tops of other layers from being outputs."""
    return all(layer in kept and wiring.specs[layer].bottom for layer, _ in wiring.sources[index])
