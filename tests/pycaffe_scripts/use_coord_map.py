"""FCN's way of lining up skip connections."""

import materials
import numpy as np

import caffe
from caffe import layers as L
from caffe.coord_map import compose, coord_map, coord_map_from_to, crop, inverse


def up(bottom, kernel, stride, **more):
    return L.Deconvolution(bottom, convolution_param=dict(num_output=2, kernel_size=kernel, stride=stride, **more))


def down(bottom, kernel, **more):
    return L.ReLU(L.Convolution(bottom, num_output=2, kernel_size=kernel, **more), in_place=True)


n = caffe.NetSpec()
n.data = L.Input(shape=dict(dim=[1, 3, 13, 18]))
n.pool1 = L.Pooling(down(n.data, 3, pad=20), kernel_size=2, stride=2)
n.pool2 = L.Pooling(down(n.pool1, 3, pad=2, dilation=2), kernel_size=2, stride=2)
n.coarse = up(L.Dropout(down(n.pool2, 5)), 4, 2)
n.fine = crop(down(n.pool1, 1), n.coarse)
n.fused = up(L.Eltwise(n.coarse, n.fine), 4, 2)
n.score = crop(n.fused, n.data)
net = caffe.Net(materials.write("fcn.prototxt", n.to_proto()), caffe.TEST)
materials.fill(net)

oblong = up(down(n.data, [3, 5], stride=[2, 4], pad=[6, 9]), [4, 8], [2, 4], pad=[0, 1])
volume = up(down(n.data, [3, 5, 3], stride=2, pad=[4, 5, 6], axis=2), [3, 5, 7], 2, axis=2)
maps = {
    "pool": coord_map(n.pool1.fn),
    "crop": coord_map(n.score.fn),
    "down": coord_map_from_to(n.data, n.pool2),
    "up": coord_map_from_to(n.pool2, n.data),
    "across": coord_map_from_to(n.fine, n.coarse),
    "composed": compose(inverse(coord_map(n.fused.fn)), coord_map(n.pool2.fn)),
    "oblong": coord_map_from_to(oblong, n.data),
    "volume": coord_map_from_to(volume, n.data),
}
results = {name: np.float64(np.broadcast_arrays(*parts)) for name, parts in maps.items()}
results["prototxt"] = str(n.to_proto())
results["volume cropped"] = str(crop(volume, n.data).to_proto())
results["score"] = net.forward(data=np.random.RandomState(8).randn(1, 3, 13, 18))["score"]
materials.report(results)
