"""A training loop that prunes and clips weights between steps, under each solver, with a snapshot halfway."""

import materials
import numpy as np

import caffe
from caffe.proto import caffe_pb2

NET = """
layer { name: "data" type: "MemoryData" top: "data" top: "label"
        memory_data_param { batch_size: 4 channels: 1 height: 2 width: 3 } }
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" inner_product_param { num_output: 3 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
random = np.random.RandomState(6)
data, labels = random.randn(8, 1, 2, 3).astype(np.float32), random.randint(0, 3, 8).astype(np.float32)

results = {}
for kind in ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"):
    options = caffe_pb2.SolverParameter()
    options.train_net = materials.write("net.prototxt", NET)
    options.base_lr, options.weight_decay, options.max_iter = 0.05, 0.01, 8
    options.lr_policy, options.stepsize, options.gamma = "step", 3, 0.5
    options.momentum = 0 if kind in ("AdaGrad", "RMSProp") else 0.9
    options.snapshot_prefix = kind
    path = materials.write("solver.prototxt", options)

    solver = getattr(caffe, kind + "Solver")(path)
    materials.fill(solver.net)
    solver.net.set_input_arrays(data, labels)
    weights = solver.net.params["fc"][0]
    alive = np.abs(weights.data) > 0.1

    def mask_gradient(weights=weights, alive=alive):
        weights.diff[...] *= alive

    solver.add_callback(lambda: None, mask_gradient)
    losses = []
    while solver.iter < solver.param.max_iter:
        weights.data[~alive] = 0
        solver.step(1)
        np.clip(weights.data, -0.3, 0.3, out=weights.data)
        losses.append(float(solver.net.blobs["loss"].data))
        if solver.iter == 4:
            solver.snapshot()

    resumed = getattr(caffe, kind + "Solver")(path)
    resumed.restore(kind + "_iter_4.solverstate")
    resumed.net._set_input_arrays(data, labels.reshape(-1, 1, 1, 1))
    resumed.step(2)
    results[kind + " losses"] = losses
    results[kind + " weights"] = weights.data.copy()
    results[kind + " last update"] = weights.diff.copy()
    results[kind + " resumed"] = resumed.net.params["fc"][0].data.copy()
materials.report(results)
