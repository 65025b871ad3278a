import json

import numpy as np

import caffe


class Points(caffe.Layer):
    """Draws its batch in `reshape`, as FCN's data layers do, so it counts Caffe's calls."""

    def setup(self, bottom, top):
        self.size = json.loads(self.param_str)["batch"]
        self.random = np.random.RandomState(5 + self.phase)

    def reshape(self, bottom, top):
        self.points = self.random.randn(self.size, 4)
        top[0].reshape(*self.points.shape)
        top[1].reshape(self.size, 2)

    def forward(self, bottom, top):
        top[0].data[...] = self.points
        top[1].data[...] = np.sin(self.points[:, :2]) + self.points[:, 2:]

    def backward(self, top, propagate_down, bottom):
        pass


class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data * (1 + self.blobs[0].data[0])

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[0] += np.sum(top[0].diff * bottom[0].data)
        if propagate_down[0]:
            bottom[0].diff[...] = top[0].diff * (1 + self.blobs[0].data[0])


class SquaredError(caffe.Layer):
    def setup(self, bottom, top):
        pass

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        self.error = bottom[0].data - bottom[1].data
        top[0].data[...] = np.sum(self.error**2) / bottom[0].num / 2

    def backward(self, top, propagate_down, bottom):
        for at, sign in enumerate((1, -1)):
            if propagate_down[at]:
                bottom[at].diff[...] = sign * top[0].diff[0] * self.error / bottom[at].num
