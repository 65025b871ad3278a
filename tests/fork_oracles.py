"""The forks' layers as plain loops, written from their definitions and sharing nothing with the product."""

import itertools
import math

import numpy as np

F = np.float32


def _round(x):
    return math.trunc(float(x) + math.copysign(0.5, x))


def roi_pooling(x, regions, grid, scale):
    y = np.zeros((len(regions), x.shape[1], *grid))
    for at, (image, *corners) in enumerate(F(regions)):
        x1, y1, x2, y2 = (_round(corner * F(scale)) for corner in corners)
        high, wide = F(max(y2 - y1 + 1, 1)) / F(grid[0]), F(max(x2 - x1 + 1, 1)) / F(grid[1])
        for i, j in np.ndindex(grid):
            rows = slice(max(0, y1 + math.floor(F(i) * high)), max(0, y1 + math.ceil(F(i + 1) * high)))
            columns = slice(max(0, x1 + math.floor(F(j) * wide)), max(0, x1 + math.ceil(F(j + 1) * wide)))
            if (part := x[int(image), :, rows, columns]).size:
                y[at, :, i, j] = part.max((1, 2))
    return y


def psroi_pooling(x, regions, side, scale):
    y = np.zeros((len(regions), x.shape[1] // side**2, side, side))
    for at, (image, *corners) in enumerate(F(regions)):
        x1, y1, x2, y2 = (F(_round(corner) + (number > 1)) * F(scale) for number, corner in enumerate(corners))
        high, wide = max(y2 - y1, F(0.1)) / F(side), max(x2 - x1, F(0.1)) / F(side)
        for i, j in np.ndindex(side, side):
            rows = slice(max(0, math.floor(F(i) * high + y1)), max(0, math.ceil(F(i + 1) * high + y1)))
            columns = slice(max(0, math.floor(F(j) * wide + x1)), max(0, math.ceil(F(j + 1) * wide + x1)))
            if (part := x[int(image), i * side + j :: side**2, rows, columns]).size:
                y[at, :, i, j] = part.mean((1, 2))
    return y


def _overlap(a, b, extra):
    sides = [min(a[at + 2], b[at + 2]) - max(a[at], b[at]) + extra for at in (0, 1)]
    shared = max(0, sides[0]) * max(0, sides[1])
    return shared / (sum((x[2] - x[0] + extra) * (x[3] - x[1] + extra) for x in (a, b)) - shared)


def proposals(scores, deltas, info, stride, scales, before, after):
    """Rows of [score, x1, y1, x2, y2]."""
    anchors = []
    for ratio in (0.5, 1, 2):
        width = np.rint(math.sqrt(256 / ratio))
        anchors += [np.array([width, np.rint(width * ratio)]) * scale for scale in scales]
    found, limits = [], info[0, 1::-1] - 1
    for row, column, at in np.ndindex(*scores.shape[2:], len(anchors)):
        delta, size = deltas[0, 4 * at : 4 * at + 4, row, column], anchors[at]
        centre = 7.5 - (size - 1) / 2 + np.array([column, row]) * stride + size / 2 + delta[:2] * size
        low, high = (np.clip(centre + sign * size * np.exp(delta[2:]) / 2, 0, limits) for sign in (-1, 1))
        if (high - low + 1).min() >= 16 * info[0, 2]:
            found.append([scores[0, len(anchors) + at, row, column], *low, *high])
    kept = []
    for box in sorted(found, reverse=True)[:before]:
        if all(_overlap(box[1:], other[1:], 1) <= 0.7 for other in kept):
            kept.append(box)
    return np.array(kept[:after])


def yolo_detections(bottoms, anchors, strides, classes, least, most_overlap):
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    found = []
    for x, own, stride in zip(bottoms, anchors, strides, strict=True):
        cells = np.array(x.shape[:1:-1])
        for image, box, row, column in np.ndindex(len(x), len(own), *x.shape[2:]):
            values = x[image, box * (5 + classes) : (box + 1) * (5 + classes), row, column]
            centre = (np.array([column, row]) + sigmoid(values[:2])) / cells
            half = np.array(own[box]) * np.exp(values[2:4]) / (cells * stride) / 2
            scores = enumerate(sigmoid(values[4]) * sigmoid(values[5:]), 1)
            found += [[0, label, score, *(centre - half), *(centre + half)] for label, score in scores if score > least]
    kept = []
    for row in sorted(found, key=lambda row: -row[2]):
        if all(_overlap(row[3:], other[3:], 0) < most_overlap for other in kept):
            kept.append(row)
    return np.array(kept)


def block_expand(x, block, stride, pad):
    counts = [
        1 + max(0, math.ceil((size + 2 * p - b) / s))
        for size, b, s, p in zip(x.shape[2:], block, stride, pad, strict=True)
    ]
    y = np.zeros((*counts, *x.shape[:2], *block))
    for down, across, i, j in np.ndindex(*counts, *block):
        row, column = down * stride[0] - pad[0] + i, across * stride[1] - pad[1] + j
        if 0 <= row < x.shape[2] and 0 <= column < x.shape[3]:
            y[down, across, :, :, i, j] = x[:, :, row, column]
    return y.reshape(math.prod(counts), len(x), -1)


def pooling(x, upstream, kernel, stride, pad, *, average, exclude_pad, all_ties):
    """The result and the gradient, for as many windows as the gradient of the result has."""
    y, gradient = np.zeros(upstream.shape), np.zeros(x.shape)
    for place in np.ndindex(upstream.shape):
        axes = zip(place[2:], kernel, stride, pad, x.shape[2:], strict=True)
        padded = [range(at * s - p, min(at * s - p + k, size + p)) for at, k, s, p, size in axes]
        inside = [[at for at in span if 0 <= at < size] for span, size in zip(padded, x.shape[2:], strict=True)]
        pixels = [(*place[:2], *pixel) for pixel in itertools.product(*inside)]
        if average:
            count = max(1, len(pixels) if exclude_pad else math.prod(map(len, padded)))
            y[place], share = sum(x[pixel] for pixel in pixels) / count, upstream[place] / count
        else:
            y[place], share = max(x[pixel] for pixel in pixels), upstream[place]
            pixels = [pixel for pixel in pixels if x[pixel] == y[place]][: None if all_ties else 1]
        for pixel in pixels:
            gradient[pixel] += share
    return y, gradient
