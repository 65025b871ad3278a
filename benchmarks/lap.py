"""One engine on one net, in a process of its own, for processes.py. Prints its figures as JSON.

usage: lap.py ENGINE TASK NET WEIGHTS INPUT.npy OUTPUT.npy THREADS SECONDS
"""

import json
import math
import statistics
import sys
import time
from pathlib import Path

import numpy as np

engine, task, net_path, weights, input_path, output_path, threads, seconds = sys.argv[1:]


def open_caffepy():
    import caffepy

    net = caffepy.Net(net_path, caffepy.TEST, weights=weights, threads=int(threads))
    blob = net.blobs[net.inputs[0]]

    def run(x):
        blob.reshape(*x.shape)
        blob.data[...] = x
        return list(net.forward().values())

    return run


def open_opencv():
    import cv2

    cv2.setNumThreads(int(threads))
    net = cv2.dnn.readNetFromCaffe(net_path, weights)
    names = json.loads(Path(input_path).with_suffix(".json").read_text())

    def run(x):
        net.setInput(x)
        return net.forward(names)

    return run


def comparable(outputs):
    """Detections by falling score, without OpenCV's padding rows."""
    for y in outputs:
        if y.shape[:2] == (1, 1) and y.shape[3:] == (7,):
            y = y[0, 0][(y[0, 0, :, 2] > 0)]
            y = y[np.lexsort((y[:, 3].round(3), y[:, 1], -y[:, 2].round(4)))]
        yield y.ravel().copy()


def pyramids(x):
    """MTCNN's scales for faces of 20 pixels, on pictures of about 640x480 that each have a size of their own."""
    random, seen = np.random.default_rng(0), set()
    while True:
        height, width = random.integers((400, 540), (560, 740))
        scales = [0.6 * 0.709**step for step in range(20)]
        sizes = [(math.ceil(height * s), math.ceil(width * s)) for s in scales if height * s >= 12]
        # The smallest levels have few possible sizes, so those are widened until they are new.
        for at, (rows, columns) in enumerate(sizes):
            while (rows, columns) in seen:
                columns += 1
            seen.add((rows, columns))
            sizes[at] = rows, columns
        yield [np.resize(x, (1, x.shape[1], *size)) for size in sizes]


def main():
    x = np.load(input_path)
    run = {"caffepy": open_caffepy, "opencv": open_opencv}[engine]()
    results = list(comparable(run(x)))
    figures, laps = {"first_result_at": time.time()}, []
    if task == "pyramid":
        for _, levels in zip(range(30), pyramids(x), strict=False):
            start = time.perf_counter()
            for level in levels:
                outputs = run(level)
            laps.append(time.perf_counter() - start)
            results += [*comparable(outputs), *comparable(run(levels[3]))]
    deadline, turns = time.perf_counter() + float(seconds), [x[..., ::-1].copy(), x]
    while task == "repeat" and (time.perf_counter() < deadline or len(laps) < 3):
        start = time.perf_counter()
        run(turns[len(laps) % 2])
        laps.append(time.perf_counter() - start)
    if laps:
        figures |= {"median_ms": 1e3 * statistics.median(laps), "mean_ms": 1e3 * statistics.mean(laps)}
    # Unlike ru_maxrss, this does not start at the parent's size.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    np.save(output_path, np.concatenate(results))
    print(json.dumps(figures | {"peak_mb": int(peak.split()[1]) / 1024}))


main()
