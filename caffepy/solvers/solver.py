"""pycaffe's solvers."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from caffepy import ranks, settings
from caffepy.errors import TrainingError, WeightsError
from caffepy.formats import caffemodel
from caffepy.formats.files import PathLike
from caffepy.layers.context import Permissions
from caffepy.net import Net, loading
from caffepy.net.exchange import Exchange
from caffepy.net.stepper import Stepper
from caffepy.solvers import progress, rules, snapshots, team
from caffepy.solvers.progress import Watcher
from caffepy.solvers.scaling import LossScale
from caffepy.solvers.setup import SolverFile
from caffepy.solvers.sparsity import Sparsity
from caffepy.solvers.update import Updater


def _tell(watchers: Sequence[Watcher], message: str) -> None:
    """No method, so that a solver's parts can hold it and the solver is still freed at once."""
    for watcher in watchers:
        watcher.noted(message)


def _share(train: Net, test: Net) -> None:
    try:
        test.share_with(train)
    except WeightsError as error:
        ours, theirs = (next(iter(net.blobs.values())).shape for net in (test, train))
        help = f"the TEST net's data has shape {ours}, and the TRAIN net's {theirs}"
        raise WeightsError(f"the TEST net cannot use the TRAIN net's weights: {error.message}", help=help) from None


class Solver:
    """It takes its type from the file. The subclasses impose their own."""

    _type: ClassVar[str | None] = None
    watcher_makers: ClassVar[list[Callable[[], Watcher]]] = []
    """Every new solver gets a watcher from each."""

    def __init__(
        self,
        path: PathLike | SolverFile,
        *,
        stages: Sequence[str] = (),
        level: int | None = None,
        seed: int | None = None,
        weights: Sequence[PathLike] | None = None,
        keep_zeros: bool = False,
        **net_settings: Any,
    ) -> None:
        """`seed` and `weights` override the file's. `net_settings` are `Net`'s threads, precision and device.

        With `keep_zeros`, the zeros stay in all weights that `caffepy prune` can prune.
        """
        file = path if isinstance(path, SolverFile) else SolverFile(path, self._type)
        self._file = file
        self.param = options = file.options
        self.iter = 0
        self.lr = 0.0
        """The rate of the latest update."""
        self.ranks = ranks.current()
        self.watchers: list[Watcher] = [] if self.ranks.rank else [make() for make in self.watcher_makers]
        self.stop_requested = self.snapshot_requested = False
        """A signal handler or another thread may set these. They take effect between iterations."""
        if self.ranks.rank:
            net_settings["permissions"] = Permissions(write_files=False)
        seed = team.common_seed(self.ranks, options.random_seed if seed is None and options.random_seed >= 0 else seed)
        if seed is not None:
            settings.set_random_seed(seed)
        self.net = file.train_net(stages, level, **net_settings)
        if options.snapshot > 0 and not self.ranks.rank:
            file.check_snapshots(self.net)
        self.test_nets = file.test_nets(**net_settings)
        for net in self.test_nets:
            _share(self.net, net)
        self.weights = file.weights() if weights is None else weights
        """The files that it started from."""
        lenient = options.HasField("ignore_shape_mismatch") and options.ignore_shape_mismatch
        for source in self.weights:
            for net in (self.net, *(net for net in self.test_nets if net.params.keys() - self.net.params.keys())):
                if lenient:
                    loading.load(net.engine.structure.nodes, caffemodel.read_weights(source), str(source), lenient=True)
                else:
                    net.copy_from(source)
        self._stepper = Stepper(self.net.engine, Exchange(self.ranks) if self.ranks.size > 1 else None)
        self._update = Updater(self.net.engine, options)
        team.check_alike(self.ranks, self.net, self._update.parameters)
        self.net.structure.take_turns(self.ranks.rank, self.ranks.size)
        self._starts = True
        self._scale = LossScale(file.train_file.net.global_grad_scale)
        self._sparsity = Sparsity(self.net.structure.nodes, options, keep_zeros, partial(_tell, self.watchers))
        self._steps_down = 0
        self._snapshot_at: int | None = None
        self._losses: deque[float] = deque(maxlen=options.average_loss)
        self._callbacks: list[tuple[Callable[[], object], Callable[[], object]]] = []

    def add_callback(self, on_start: Callable[[], object], on_gradients_ready: Callable[[], object] = bool) -> None:
        self._callbacks.append((on_start, on_gradients_ready))

    def share_weights(self, net: Net) -> None:
        net.share_with(self.net)

    def _note(self, message: str) -> None:
        _tell(self.watchers, message)

    def _due(self, interval: int) -> bool:
        return interval > 0 and self.iter % interval == 0

    def step(self, iterations: int) -> None:
        """It also tests and snapshots on schedule, and ignores `max_iter`."""
        options = self.param
        self._losses.clear()
        if self._starts:
            self._starts = False
            team.copy_first(self.ranks, self._update.parameters)
        for left in reversed(range(iterations)):
            if self._due(options.test_interval) and (self.iter or options.test_initialization):
                self.test_all(readable=bool(self._callbacks) or left < options.test_interval)
            if self._anyones(self.stop_requested):
                self.stop_requested = True
                return
            self._iterate(readable=bool(self._callbacks) or not left)
            if self._due(options.snapshot) or self._anyones(self.snapshot_requested):
                self.snapshot_requested = False
                self.snapshot()

    def _mean(self, number: float) -> float:
        """Over the ranks."""
        if self.ranks.size == 1:
            return number
        self.ranks.add(total := np.array([number], np.float64))
        return float(total[0]) / self.ranks.size

    def _anyones(self, request: bool) -> bool:
        """A signal may reach one rank only, or reach them in different iterations."""
        return self._mean(request) > 0

    def _iterate(self, readable: bool) -> None:
        options, iteration, loss = self.param, self.iter, 0.0
        for on_start, _ in self._callbacks:
            on_start()
        self.net.engine.follow_mode()
        self._sparsity.freeze()
        scale = self._scale.use() if self._update.may_overflow else None
        at_once = self._stepper.takes_update and not self._callbacks
        for part in range(options.iter_size):
            last = part == options.iter_size - 1
            if last and at_once:
                self._set_rate()
            update = self._update if last and at_once else None
            loss += self._mean(
                self._stepper.step(
                    accumulate=part > 0, last=last, readable=readable and last, loss_scale=scale, update=update
                )
            )
            if not math.isfinite(loss):
                raise self._diverged(loss)
        self._losses.append(loss / options.iter_size)
        for _, on_gradients_ready in self._callbacks:
            on_gradients_ready()
        if at_once:
            self._count_update()
        else:
            self.apply_update()
        smoothed = self._smoothed_loss()
        displays = options.display > 0 and iteration % options.display == 0
        outputs = progress.mean_scores(self.net, self.ranks) if displays else []
        for watcher in self.watchers:
            watcher.stepped(iteration, smoothed, self.lr)
            if displays:
                watcher.displayed(iteration, smoothed, self.lr, outputs)

    def _smoothed_loss(self) -> float:
        return sum(self._losses) / len(self._losses)

    def _diverged(self, loss: float) -> TrainingError:
        node = self._stepper.first_bad_layer()
        help = (
            "look at the data"
            if node and not node.bottoms
            else "try a lower base_lr, clip_gradients, or scaling the input"
        )
        culprit = f'; the first layer whose output is not finite is "{node.name}"' if node else ""
        return TrainingError(
            f"the loss is {loss} at iteration {self.iter}{culprit}",
            place=node.origin.place() if node else None,
            help=help,
        )

    def apply_update(self) -> None:
        """Update the weights by the diffs as they are, and count an iteration."""
        self._sparsity.freeze()
        self._set_rate()
        self._update()
        self._count_update()

    def _set_rate(self) -> None:
        options, before = self.param, self._steps_down
        self._steps_down = rules.steps_down(options, self.iter, before)
        if options.lr_policy == "multistep" and self._steps_down != before:
            self._note(f"MultiStep Status: Iteration {self.iter}, step = {self._steps_down}")
        self.lr = rules.learning_rate(options, self.iter, self._steps_down)
        self._update.schedule(self.iter, self.lr)

    def _count_update(self) -> None:
        if self._update.may_overflow:
            self._scale.adapt(self._update.overflowed, self.iter)
        if self._sparsity.after_update(self.iter):
            team.copy_first(self.ranks, self._update.parameters)
            self._update.mask_history()
        self.iter += 1

    def test_all(self, *, readable: bool = True) -> None:
        # An interrupted test leaves no trace, so that a resumed run repeats it on the same data.
        before = snapshots.positions(self.test_nets)
        team.average_statistics(self.ranks, self.net)
        for number, (net, batches) in enumerate(zip(self.test_nets, self.param.test_iter, strict=True)):
            means = progress.evaluate(
                net, batches, readable=readable, before_batch=lambda: self.stop_requested, ranks=self.ranks
            )
            if means is None:
                snapshots.return_to(before, self.test_nets)
                return
            for watcher in self.watchers:
                watcher.tested(self.iter, number, means)

    def solve(self, resume_file: PathLike | None = None) -> None:
        """Train up to `max_iter`. If asked to stop before that, it leaves a snapshot."""
        options = self.param
        if not self.ranks.rank and (options.snapshot > 0 or options.snapshot_after_train):
            self._file.check_snapshots(self.net)
        self._note(f"Solving {self.net.name}")
        self._note(f"Learning Rate Policy: {options.lr_policy}")
        if resume_file is not None:
            self.restore(resume_file)
        for watcher in self.watchers:
            watcher.started(self.iter)
        self.step(options.max_iter - self.iter)
        stopped = self._anyones(self.stop_requested)
        if (options.snapshot_after_train or stopped) and self._snapshot_at != self.iter:
            self.snapshot()
        if stopped:
            self.stop_requested = False
            self._note("Optimization stopped early.")
            return
        if self._due(options.display):
            self.net.forward()
            self._losses.append(loss := self._mean(self._stepper.loss()))
            if not math.isfinite(loss):
                raise self._diverged(loss)
            self._note(f"Iteration {self.iter}, loss = {self._smoothed_loss():g}")
        if self._due(options.test_interval):
            self.test_all()
        self._sparsity.finish()
        self._note("Optimization Done.")

    def snapshot(self) -> None:
        """Every rank has to call it, and the first writes."""
        self._sparsity.freeze()
        team.average_statistics(self.ranks, self.net)
        if not self.ranks.rank:
            self._write_snapshot()
        self._snapshot_at = self.ranks.first(self.iter)  # So that no rank goes on before the files exist.

    def _write_snapshot(self) -> None:
        nets = [self.net, *self.test_nets]
        resume = snapshots.positions(nets)
        snapshots.add_masks(resume, self._update.parameters)
        if self._update.may_overflow:
            resume.loss_scale, resume.clean_steps = self._scale.value, self._scale.clean_steps
        weights, state = snapshots.write(
            self.param, self.net, self._update.history, self.iter, self._steps_down, resume
        )
        kind = "HDF5" if self.param.snapshot_format == self.param.HDF5 else "binary proto"
        self._note(f"Snapshotting to {kind} file {weights}")
        self._note(f"Snapshotting solver state to {kind} file {state}")

    def restore(self, path: PathLike) -> None:
        state = snapshots.restore(Path(path), [self.net, *self.test_nets], self._update.history)
        self.iter, self._steps_down, self._snapshot_at = state.iteration, state.steps_down, None
        self._scale.value = state.resume.loss_scale or self._scale.first
        self._scale.clean_steps = state.resume.clean_steps
        self._sparsity.restored(snapshots.restore_masks(state.resume, self._update.parameters))
        self._note(f"Resuming from {path}")


get_solver = Solver


class SGDSolver(Solver):
    _type = "SGD"


class NesterovSolver(Solver):
    _type = "Nesterov"


class AdaGradSolver(Solver):
    _type = "AdaGrad"


class RMSPropSolver(Solver):
    _type = "RMSProp"


class AdaDeltaSolver(Solver):
    _type = "AdaDelta"


class AdamSolver(Solver):
    _type = "Adam"
