"""Time `Net.forward` beside OpenCV 4, ONNX Runtime and OpenVINO, in alternating rounds, and write a table.

A net is a prototxt. With a weights.caffemodel and an expected.npz beside it, those give its weights and its input;
otherwise both are seeded. ONNX Runtime and OpenVINO get the net as caffepy exports it, with fixed sizes.
A time is the best round's median, in ms. It counts only if the peer's outputs are within 1e-4 of caffepy's, or for bf16
if they are within 0.1 of float32's. "Outside" is the share of caffepy's time that is not spent in compiled kernels.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from racing import TOLERANCE, free_the_peers, median_ms, print_heads, print_row, race
from seeding import pictures, seed_weights

import caffepy
from caffepy.backends.cpu import threads
from caffepy.export import tracing
from caffepy.export.exporting import export

CONVERTED = ("ONNX Runtime", "OpenVINO")


class Subject:
    def __init__(self, path, folder, args):
        self.path, self.args, self.onnx, self.weights = path, args, folder / "net.onnx", folder / "net.caffemodel"
        case = path.with_name("case.json")
        stored = (
            path.with_name(json.loads(case.read_text()).get("weights", "weights.caffemodel")) if case.exists() else None
        )
        self.net = net = caffepy.Net(path, weights=stored, threads=args.threads, precision="fp32")
        given = (
            {key[3:]: x for key, x in np.load(path.with_name("expected.npz")).items() if key[:3] == "in/"}
            if stored
            else {}
        )
        shapes = {name: given[name].shape if given else net.blobs[name].shape for name in net.inputs}
        resizable = self._reshape({name: (1, *shape[1:]) for name, shape in shapes.items()}) or not self._reshape(
            shapes
        )
        if not stored:
            seed_weights(net, args.pruning)
        if args.batch > 1 and not (
            resizable and self._reshape({name: (args.batch, *x[1:]) for name, x in shapes.items()})
        ):
            raise caffepy.Error("it takes only its own batch size")
        self.inputs = {name: np.resize(x, net.blobs[name].shape) for name, x in given.items()} or pictures(net, 2)
        net.save(self.weights)
        self.outputs = net.outputs or list(net.layers[-1].spec.bottom)  # A net may end in Silence.
        self.expected = open_caffepy(self, "fp32")(self.inputs)

    def _reshape(self, shapes):
        if not tracing.output_shapes(self.net, [*self.net.blobs], shapes):
            return False
        for name, shape in shapes.items():
            self.net.blobs[name].reshape(*shape)
        self.net.reshape()
        return True

    def exported(self):
        if not self.onnx.exists():
            export(self.net, self.onnx, blobs=self.outputs, static=True)
        return str(self.onnx)


def open_caffepy(subject, precision=None):
    caffepy.set_random_seed(0)
    net = caffepy.Net(
        subject.path,
        weights=subject.weights,
        threads=subject.args.threads,
        precision=precision or subject.args.precision,
    )
    for name, values in subject.inputs.items():
        net.blobs[name].reshape(*values.shape)
    return lambda inputs: net.forward(None if net.outputs else subject.outputs, **inputs)


def open_opencv(subject):
    import cv2

    cv2.setNumThreads(subject.args.threads)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    net = cv2.dnn.readNetFromCaffe(str(subject.path), str(subject.weights))
    makers = {top: (name, at) for name, tops in subject.net.top_names.items() for at, top in enumerate(tops)}
    names = [makers[top][0] if net.getLayerId(makers[top][0]) >= 0 else top for top in subject.outputs]

    def run(inputs):
        for name, values in inputs.items():
            net.setInput(values, name)
        found = zip(subject.outputs, net.forwardAndRetrieve(names), strict=True)
        return {top: arrays[makers[top][1]] for top, arrays in found}

    return run


def open_onnxruntime(subject):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = subject.args.threads, 3
    session, names = onnxruntime.InferenceSession(subject.exported(), options), list(subject.expected)
    used = [x.name for x in session.get_inputs()]
    return lambda inputs: dict(zip(names, session.run(names, {x: inputs[x] for x in used}), strict=True))


def open_openvino(subject):
    sys.modules["openvino_telemetry"] = None  # Keeps its usage reporting off.
    import openvino

    precision = subject.args.precision.replace("fp", "f")
    config = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": subject.args.threads}
    request = openvino.Core().compile_model(subject.exported(), "CPU", config).create_infer_request()
    return lambda inputs: dict(zip(subject.expected, request.infer(inputs).to_tuple(), strict=True))


ENGINES = {"caffepy": open_caffepy, "OpenCV": open_opencv, "ONNX Runtime": open_onnxruntime, "OpenVINO": open_openvino}


def comparable(y):
    """Of detections, the best scores: which of the near ties survive is chance."""
    if y.shape[:2] == (1, 1) and y.shape[3:] == (7,):
        return np.sort(np.r_[y[0, 0, :, 2].clip(0), np.zeros(5)])[-5:]
    return y.ravel()


def error(outputs, subject):
    """Of a map of classes, the share that differs, over ten."""
    errors = []
    for name, want in subject.expected.items():
        got, want = comparable(outputs[name]), comparable(want)
        if got.shape != want.shape:
            return np.inf
        classes = want.size > 100 and np.array_equal(want, want.round()) and want.max() > 1
        errors.append(
            (got != want).mean() / 10 if classes else np.linalg.norm(got - want) / (np.linalg.norm(want) or 1)
        )
    return float(np.max(errors))


def taking_turns(run, inputs):
    """On two inputs, so that no engine can keep its result."""
    turns = itertools.cycle([{name: x[..., ::-1].copy() if x.ndim > 3 else x for name, x in inputs.items()}, inputs])
    return lambda: run(next(turns))


def share_outside(run):
    inside, native = [], threads.run

    def timed(*job):
        start = time.perf_counter()
        native(*job)
        inside[-1] += time.perf_counter() - start

    def once():
        inside.append(0)
        run()

    threads.run = timed
    whole = median_ms(once, 0.1)
    threads.run = native
    return 1 - 1e3 * statistics.median(inside) / whole


def measure(path, args, connection):
    """It sends what it has after each engine, in case the next one crashes."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        subject, runs, errors = Subject(path, Path(folder), args), {}, {}
        for name in args.engines:
            connection.send(name)
            try:
                run = ENGINES[name](subject)
                errors[name] = error(run(subject.inputs), subject)
            except Exception:
                if name == "caffepy":
                    raise
                continue
            if errors[name] <= (0.1 if args.precision == "bf16" else TOLERANCE):
                runs[name] = taking_turns(run, subject.inputs)
        times = race(runs, args.rounds, args.seconds)
        connection.send((times, errors, share_outside(runs["caffepy"]) if "caffepy" in runs else None))


def _quietly(path, args, connection):
    try:
        measure(path, args, connection)
    except caffepy.Error as error:
        connection.send(error)


def in_own_process(path, args):
    """A peer that crashes is left out."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_quietly, args=(path, args, theirs))
    process.start()
    theirs.close()
    latest = None
    try:
        while isinstance(message := ours.recv(), str):
            latest = message
        return message
    except EOFError:
        if latest in (None, "caffepy"):
            raise
        return in_own_process(
            path, argparse.Namespace(**vars(args) | {"engines": [x for x in args.engines if x != latest]})
        )
    finally:
        process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("nets", nargs="+", type=Path, metavar="NET.prototxt")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--avx2", action="store_true", help="Force it on caffepy and on OpenVINO.")
    parser.add_argument("--pruning", help="Of the seeded weights, as for sparse.py.")
    for name, default in {"batch": 1, "threads": 2, "rounds": 3, "seconds": 0.3}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    args = parser.parse_args()
    args.engines = ["caffepy", "OpenVINO"] if args.avx2 or args.precision == "bf16" else list(ENGINES)
    free_the_peers()
    os.environ.update({"CAFFEPY_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"} if args.avx2 else {})

    groups = {"OpenCV": ("OpenCV",), "the better other": CONVERTED} if args.engines[2:] else {"OpenVINO": CONVERTED}
    heads = [
        *args.engines,
        *(f"Over {name}" for name in groups),
        "Errors" if args.precision == "bf16" else "Outside",
    ]
    print_heads("Net", *heads)
    ratios = {name: {} for name in groups}
    for path in args.nets:
        net, result = path.parent.name if path.stem == "net" else path.stem, in_own_process(path, args)
        if isinstance(result, caffepy.Error):
            print(f"{net}: {result.message}", file=sys.stderr)
            continue
        times, errors, outside = result
        if "caffepy" not in times:
            sys.exit(f"{net}: caffepy is {errors['caffepy']:.1e} from its own float32")
        cells = [f"{times[x]:.4g}" if x in times else "differs" if x in errors else "fails" for x in args.engines]
        for name, members in groups.items():
            if found := [times[member] for member in members if member in times]:
                ratios[name][net] = min(found) / times["caffepy"]
            cells.append(f"{ratios[name][net]:.2f}" if found else "")
        cells.append(", ".join(f"{x:.1e}" for x in errors.values()) if args.precision == "bf16" else f"{outside:.0%}")
        print_row(net, *cells)
    print()
    for name, own in ratios.items():
        if own:
            mean, worst = statistics.geometric_mean(own.values()), min(own, key=own.get)
            print(f"- Over {name}, on {len(own)} nets: geometric mean {mean:.2f}, least {own[worst]:.2f} ({worst}).")


if __name__ == "__main__":
    main()
