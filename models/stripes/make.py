"""Write stripes.caffemodel and the sample pictures."""

from pathlib import Path

import numpy as np
from PIL import Image

import caffepy

HERE = Path(__file__).parent
# For each class, the direction (x, y) in which brightness changes. y points down.
ACROSS = {"horizontal": (0, 1), "vertical": (1, 0), "rising": (0.5**0.5, 0.5**0.5), "falling": (0.5**0.5, -(0.5**0.5))}
SOBEL_X = np.outer([1, 2, 1], [-1, 0, 1])
CONFIDENCE = 10


def main() -> None:
    net = caffepy.Net(HERE / "stripes.prototxt")
    net.params["edges"][0].data[:, 0] = [CONFIDENCE * (x * SOBEL_X + y * SOBEL_X.T) for x, y in ACROSS.values()]
    net.save(HERE / "stripes.caffemodel")

    rows, columns = np.mgrid[:96, :96]
    for name, (x, y) in ACROSS.items():
        bright = np.sin((x * columns + y * rows) / 2.5)[..., None] / 2 + 0.5
        pixels = bright * np.array([250, 220, 120]) + (1 - bright) * np.array([20, 40, 110])
        Image.fromarray(pixels.astype(np.uint8)).save(HERE / "samples" / f"{name}.png")


if __name__ == "__main__":
    main()
