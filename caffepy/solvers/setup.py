"""From a solver's prototxt to its nets."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from caffepy import limits, ranks
from caffepy.backends import devices
from caffepy.errors import FORK_OPTION, Error, FieldError, FormatError, NetError
from caffepy.formats import files, netfile, paths, solverstate
from caffepy.formats.netfile import NetFile
from caffepy.formats.prototxt import Prototxt
from caffepy.net import Net
from caffepy.schema import messages as pb
from caffepy.solvers import rules, sparsity

# The forks' fields that would change the training, or its tests and snapshots. Others only go with one of these.
_MISSING_FIELDS = frozenset(
    "disabled_update eval_type larc_turbo max_weight_decay stageiter stagelr test_and_snapshot_last_epochs "  # noqa: SIM905
    "test_offset warmup_iter".split()
)
_MISSING_CHOICES = {"lr_policy": ("plateau", "multifixed"), "type": ("SAG",)}


def _refuse_missing(options: pb.SolverParameter) -> None:
    for field, value in options.ListFields():
        if value in _MISSING_CHOICES.get(field.name, ()):
            raise FieldError(field.name, f'"{value}" {FORK_OPTION}')
        if field.name in _MISSING_FIELDS and value != field.default_value:
            raise FieldError(field.name, FORK_OPTION)
    if options.solver_data_type not in (pb.FLOAT, pb.FLOAT16):
        raise FieldError("solver_data_type", "must be FLOAT or FLOAT16, since weights and history are kept in float32")


class SolverFile:
    def __init__(self, path: files.PathLike, kind: str | None = None) -> None:
        """`kind` overrides the file's type."""
        self.path = os.fspath(path)
        self.options = options = pb.SolverParameter()
        text = files.read_prototxt(path)
        try:
            self._source = Prototxt(text, self.path, options)
        except FormatError as error:
            if files.was_binary(text):
                raise FormatError(f"{path} is a binary file, not a solver's prototxt") from None
            if netfile.parses_as(text, pb.NetParameter()):
                raise FormatError(
                    f"{path} is a net, not a solver", help="give the solver whose `net` names it"
                ) from None
            raise error from None
        with self.blaming():
            if options.HasField("solver_type"):
                if options.HasField("type"):
                    raise FieldError("solver_type", "cannot be given together with type")
                options.type = rules.upgraded_type(options)
            options.type = kind or options.type
            _refuse_missing(options)
            rules.check(options)
            sparsity.check(options)
        self._folders = paths.folders_of(self.path)
        self._prefixes = paths.places(options.snapshot_prefix, self._folders)
        has_folder = (place for place in self._prefixes if os.path.isdir(os.path.dirname(place) or "."))
        prefix = next(has_folder, self._prefixes[0])
        if not prefix or os.path.isdir(prefix):
            namesake = (
                self.path if os.path.isfile(path) and not self.path.startswith(("/dev/stdin", "/dev/fd/")) else "solver"
            )
            prefix = os.path.join(prefix or os.path.dirname(namesake), Path(namesake).stem)
        options.snapshot_prefix = paths.as_text(prefix)

    def weights(self) -> list[str]:
        names = [name.strip() for names in self.options.weights for name in names.split(",")]
        with self.blaming("weights"):
            return [paths.find(name, self._folders, "weights") for name in names]

    def check_snapshots(self, net: Net) -> None:
        """So that training fails before it starts, rather than at its first snapshot."""
        options = self.options
        prefix = paths.as_path(options.snapshot_prefix)
        with self.blaming("snapshot_prefix"):
            help = "make its folder, or change snapshot_prefix"
            if prefix == self._prefixes[0] and not os.path.isdir(os.path.dirname(prefix) or "."):
                help += f"; {paths.tried(map(os.path.dirname, self._prefixes))}"
            files.check_writable(f"{prefix}_iter_N.caffemodel", help)
        if options.snapshot_format == options.HDF5:
            return
        weights = sum(blob.count for node in net.structure.nodes for blob in node.layer.blobs)
        history = sum(blob.count for blob, _, _ in net.structure.learnable_parameters())
        with self.blaming("snapshot_format"):
            for kind, floats in (
                ("caffemodel", weights * (1 + options.snapshot_diff)),
                ("solverstate", history * rules.RULES[options.type].histories),
            ):
                files.check_message_size(f"{prefix}_iter_N.{kind}", 4 * floats, "write", solverstate.LARGER_FORMAT)

    @contextmanager
    def blaming(self, field: str = "") -> Iterator[None]:
        """Point an error that has no place of its own at a field of the solver."""
        try:
            yield
        except Error as error:
            blocks = self._source.blocks.get(getattr(error, "field", field))
            if error.place is None and blocks:
                error.place = self._source.locate(blocks[0], getattr(error, "field", field))
            elif error.place is None:
                error.message = f"{self.path}: {error.message}"
            raise

    def _net_files(self, *fields: str) -> list[NetFile]:
        found = []
        for field in (field for field in fields if field in self._source.blocks):
            given = getattr(self.options, field)
            for at, net in enumerate(given if hasattr(given, "append") else [given]):
                with self.blaming(field):
                    found.append(
                        netfile.read_net(paths.find(net, self._folders, field))._replace(solver=self.path)
                        if isinstance(net, str)
                        else netfile.inline_net(net, self._source, field, at)
                    )
        return found

    @cached_property
    def train_file(self) -> NetFile:
        found = self._net_files("net", "net_param", "train_net", "train_net_param")
        if len(found) != 1:
            with self.blaming():
                raise FieldError(
                    "net", f"or else one of net_param, train_net and train_net_param is needed, got {len(found)}"
                )
        if found[0].net.bn_stats_batch_size:
            raise NetError(f"{found[0].path}: bn_stats_batch_size {FORK_OPTION}")
        return found[0]

    def train_net(self, stages: Sequence[str], level: int | None, **settings: Any) -> Net:
        state = pb.NetState(stage=stages, level=level)
        net = _build(self.train_file, pb.TRAIN, [self.options.train_state, state], settings)
        # Each weight that learns has a diff and a history. A GPU keeps those, and reports by itself what it lacks.
        further = 1 + rules.RULES[self.options.type].histories if net.settings.device == "cpu" else 0
        floats = sum(x.count * (1 + further * bool(rate)) for x, rate, _ in net.structure.learnable_parameters())
        limits.require_memory(4 * floats, f"training the weights of {net.structure.path}", help="")
        return net

    def test_nets(self, **settings: Any) -> list[Net]:
        """Those given as such, and then one of the common net for each further `test_iter`."""
        options, count = self.options, len(self.options.test_iter)
        found = self._net_files("test_net_param", "test_net")
        found += self._net_files("net", "net_param") * (count - len(found))
        with self.blaming():
            if len(found) != count or min(options.test_iter, default=1) < 1:
                raise FieldError("test_iter", f"must be a positive number for each of the {len(found)} test nets")
            if len(options.test_state) not in (0, count):
                raise FieldError("test_state", f"must be left out, or given for each of the {count} test nets")
            if count and options.test_interval < 1:
                raise FieldError("test_interval", "must be at least 1 when there is a test_iter")
        return [_build(file, pb.TEST, options.test_state[at : at + 1], settings) for at, file in enumerate(found)]


def wanted_device(file: files.PathLike | SolverFile) -> tuple[str, str]:
    """The device that a solver file asks for, and if that has to be the CPU after all, a line that says why."""
    options = (file if isinstance(file, SolverFile) else SolverFile(file)).options
    if not options.HasField("solver_mode") or options.solver_mode != options.GPU:
        return "cpu", ""
    if error := devices.obstacle():
        return "cpu", f"solver_mode is GPU, but {error.message}: training on the CPU"
    return f"cuda:{options.device_id + ranks.current().local_rank}", ""


def _build(file: NetFile, phase: pb.Phase, states: Sequence[pb.NetState], settings: dict[str, Any]) -> Net:
    state = pb.NetState(phase=phase)
    for later in (file.net.state, *states):
        state.MergeFrom(later)
    return Net(file, state.phase, state.level, state.stage, **settings)
