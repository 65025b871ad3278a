"""Train a small FCN on generated shapes, once alone and once end to end with a CRF, and compare them.

Run it in its folder. It leaves net.caffemodel and sample.png there, for

    caffepy run net.prototxt sample.png --mean 128 --annotate annotated
"""

import numpy as np
from PIL import Image, ImageDraw

import caffepy

SIDE, MEAN = 64, 128
KINDS = [(3, (200, 70, 70)), (4, (70, 190, 80)), (24, (80, 90, 210))]
"""Reddish triangles, greenish squares and bluish discs: the corners and the colour of classes 1 to 3."""


def scene(random):
    """A picture, and the class of each pixel."""
    labels = Image.new("L", (SIDE, SIDE))
    picture = Image.new("RGB", labels.size, tuple(random.integers(90, 170, 3)))
    for kind in random.integers(0, len(KINDS), 4).tolist():
        corners, colour = KINDS[kind]
        circle, turn = (*random.uniform(4, SIDE - 4, 2), random.uniform(5, 16)), random.uniform(0, 360)
        ImageDraw.Draw(labels).regular_polygon(circle, corners, turn, kind + 1)
        ImageDraw.Draw(picture).regular_polygon(circle, corners, turn, tuple(colour + random.integers(-40, 40, 3)))
    return (np.asarray(picture) + random.normal(0, 8, (SIDE, SIDE, 3))).clip(0, 255).astype(np.uint8), labels


def batch(random, size):
    pictures, labels = map(np.array, zip(*(scene(random) for _ in range(size)), strict=True))
    return pictures[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32) - MEAN, labels


def train(stages):
    solver, random = caffepy.get_solver("solver.prototxt", stages=stages), np.random.default_rng(1)
    data, label = solver.net.blobs["data"], solver.net.blobs["label"]
    while solver.iter < solver.param.max_iter:
        data.data[...], label.data[...] = batch(random, data.num)
        solver.step(1)
    net = caffepy.Net("net.prototxt", caffepy.TEST, stages=stages)
    net.share_with(solver.net)
    return net


def main():
    pictures, labels = batch(np.random.default_rng(2), 100)
    for name, stages in (("FCN alone", ["plain"]), ("FCN and CRF", [])):
        net = train(stages)
        found = net.infer({"data": pictures})["pred"].argmax(1)
        overlaps = [((found == at) & (labels == at)).sum() / ((found == at) | (labels == at)).sum() for at in range(4)]
        print(f"{name}: pixel accuracy {(found == labels).mean():.1%}, mean IoU {np.mean(overlaps):.1%}")
    net.save("net.caffemodel")
    Image.fromarray(scene(np.random.default_rng(3))[0]).save("sample.png")


if __name__ == "__main__":
    main()
