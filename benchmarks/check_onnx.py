"""Exports published nets and runs them in ONNX Runtime, on inputs that the export's own check did not see.

usage: check_onnx.py PUBLIC [NAME]...

PUBLIC/models has trained nets with recorded results, which are the oracle. PUBLIC/prototxt has deploy nets, which get
seeded weights and are compared with caffepy. A difference is a share of the output's largest value. "moves" is how
far another input moves the outputs: a net counts only if that is ten times the tolerance, so that it could fail.
"ties" means that a layer chose otherwise among near ties, or at random, and that on this very input the export's own
check passed stretch by stretch.
"""

import csv
import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

import caffepy
from caffepy.export import samples, tracing
from caffepy.export.exporting import export
from caffepy.tools.weights import invent_missing

TOLERANCE = 1e-4
onnxruntime.set_default_logger_severity(3)


def apart(got, want):
    """The largest over the outputs."""
    if any(got[name].shape != values.shape for name, values in want.items()):
        return np.inf
    return max(np.abs(got[name] - values).max() / np.abs(values).max() for name, values in want.items())


def run(path, inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {x.name: inputs[x.name] for x in session.get_inputs()}), strict=True))


def pictures(net, seed):
    """Noise alone averages out, so each picture also gets coarse patches."""
    inputs = samples.random_inputs(net, {name: net.blobs[name].shape for name in net.inputs}, seed)
    random = np.random.default_rng(seed)
    for values in (values for values in inputs.values() if values.ndim > 3):
        patches = random.random((*values.shape[:2], *[3] * (values.ndim - 2)), np.float32)
        values *= patches[(..., *np.ix_(*[np.arange(size) * 3 // size for size in values.shape[2:]]))] ** 2 * 3
    return inputs


def seed_weights(net):
    """Layer by layer, scale the first weights so that the top's root mean square is 1."""
    invent_missing(net, 0)
    for name, values in pictures(net, 1).items():
        net.blobs[name].data[...] = values
    for at, node in enumerate(net.structure.nodes):
        net.engine.forward(range(at, at + 1), [top.storage for top in node.tops])
        blobs, top = node.layer.blobs, node.tops and node.tops[0]
        if blobs and ("Conv" in node.layer.type or node.layer.type in ("Deconvolution", "InnerProduct")):
            gain = 1 / np.sqrt(np.square(top.read()).mean())
            for blob in blobs:
                blob.storage.assign(blob.read() * gain)
            top.data[...] *= gain


def trained(folder, path):
    with np.load(folder / "expected.npz") as arrays:
        inputs, recorded = (
            {key.split("/", 1)[1]: arrays[key] for key in arrays if key.startswith(role)} for role in ("in/", "out/")
        )
    weights = json.loads((folder / "case.json").read_text()).get("weights", "weights.caffemodel")
    net = caffepy.Net(folder / "net.prototxt", caffepy.TEST, weights=folder / weights)
    report = export(net, path)
    return report, apart(run(path, inputs), {name: recorded[name] for name in net.outputs}), None


def seeded(file, path):
    net = caffepy.Net(file, caffepy.TEST)
    small = {name: (min(2, net.blobs[name].shape[0]), *net.blobs[name].shape[1:]) for name in net.inputs}
    for name, shape in small.items() if tracing.output_shapes(net, [*net.blobs], small) else ():
        net.blobs[name].reshape(*shape)
    net.reshape()
    seed_weights(net)
    report, inputs = export(net, path), pictures(net, 2)
    for node in net.structure.nodes:
        for state in node.layer.carried.values():
            state.after.memory[...] = 0
    want = net.infer(inputs, report.outputs)
    difference, moves = apart(run(path, inputs), want), apart(net.infer(pictures(net, 3), report.outputs), want)
    if not difference <= TOLERANCE:
        report = export(net, path, sample=inputs)
    return report, difference, moves


def check(title, function, sources, path):
    agreeing, tied = 0, 0
    for source in sources:
        gc.collect()
        start = time.perf_counter()
        try:
            report, difference, moves = function(source, path)
        except caffepy.Error as error:
            print(f"{source.stem:26} refused: {error.message}", flush=True)
            continue
        verdict = "agrees" if difference <= TOLERANCE else "DIFFERS"
        if verdict != "agrees" and report.checks[-1].in_stretches:
            verdict = "ties"
        if moves is not None and not moves >= 10 * TOLERANCE:
            verdict = "DEAD"
        agreeing, tied = agreeing + (verdict == "agrees"), tied + (verdict == "ties")
        free = dict.fromkeys(size for shape in report.inputs.values() for size in shape if isinstance(size, str))
        figures = f"{difference:7.1e}  own check {max(each.difference for each in report.checks):7.1e}"
        figures += "" if moves is None else f"  moves {moves:7.1e}"
        seconds = time.perf_counter() - start
        print(f"{source.stem:26} {verdict:8} {figures}  {seconds:4.0f} s  {', '.join(free) or 'fixed'}", flush=True)
    print(f"{title}: {agreeing} of {len(sources)} agree within {TOLERANCE:g}, and {tied} more apart from ties\n")


def main(public, *names):
    with open(Path(public, "prototxt", "index.tsv")) as index:
        nets = [
            Path(public, "prototxt", x["file"]) for x in csv.DictReader(index, delimiter="\t") if x["kind"] == "deploy"
        ]
    with tempfile.TemporaryDirectory() as folder:
        for title, function, sources in (
            ("trained models", trained, sorted(Path(public, "models").iterdir())),
            ("deploy nets", seeded, nets),
        ):
            check(title, function, [x for x in sources if not names or x.stem in names], Path(folder, "net.onnx"))


if __name__ == "__main__":
    main(*sys.argv[1:])
