"""Train a convolution, BlockExpand and an LSTM to read a strip of digits, and to name at each the one two before it.

Run it in its folder. No step sees the digit that it has to name, so without memory the accuracy would be 10%.
"""

import numpy as np
from PIL import Image, ImageDraw

import caffepy

LENGTH, DELAY = 8, 2


def glyph(digit, left, top):
    cell = Image.new("L", (12, 16))
    ImageDraw.Draw(cell).text((left, top), str(digit), 255)
    return np.asarray(cell, np.float32) / 255


GLYPHS = np.array([[glyph(digit, left, top) for left in range(1, 5) for top in range(4)] for digit in range(10)])


def batch(random, size):
    """Noisy strips, and the labels by step and strip. The first steps have nothing to name, and get 0."""
    digits = random.integers(0, 10, (size, LENGTH))
    cells = GLYPHS[digits, random.integers(0, GLYPHS.shape[1], digits.shape)]
    strips = cells.transpose(0, 2, 1, 3).reshape(size, 1, 16, -1)
    return strips + random.normal(0, 0.1, strips.shape), np.pad(digits.T[:-DELAY], [(DELAY, 0), (0, 0)])


def main():
    solver, random = caffepy.get_solver("solver.prototxt"), np.random.default_rng(1)
    data, label = solver.net.blobs["data"], solver.net.blobs["label"]
    while solver.iter < solver.param.max_iter:
        data.data[...], label.data[...] = batch(random, data.num)
        solver.step(1)
    strips, labels = batch(random, 500)
    found = solver.net.infer({"data": strips, "label": labels}, ["score"])["score"].argmax(2)
    print(f"accuracy on new strips {(found == labels)[DELAY:].mean():.1%}")


if __name__ == "__main__":
    main()
