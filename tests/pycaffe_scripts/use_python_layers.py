"""Train with a data layer, a layer with weights and a loss that are all written in Python."""

import materials

import caffe
from caffe import layers as L

n = caffe.NetSpec()
n.points, n.target = L.Python(module="own_layers", layer="Points", param_str='{"batch": 6}', ntop=2)
n.hidden = L.InnerProduct(n.points, num_output=8)
n.tanh = L.TanH(n.hidden, in_place=True)
n.gain = L.Python(n.tanh, python_param=dict(module="own_layers", layer="Gain"))
n.guess = L.InnerProduct(n.gain, num_output=2)
n.loss = L.Python(n.guess, n.target, module="own_layers", layer="SquaredError", loss_weight=0.5)
materials.write("net.prototxt", n.to_proto())
options = 'net: "net.prototxt" base_lr: 0.1 momentum: 0.9 lr_policy: "fixed" test_iter: 2 test_interval: 5 max_iter: 12'

solver = caffe.get_solver(materials.write("solver.prototxt", options + ' snapshot_prefix: "own"'))
materials.fill(solver.net)
losses = []
for _ in range(8):
    solver.step(1)
    losses.append(solver.net.blobs["loss"].data[0])
solver.solve()

final = caffe.Net("net.prototxt", "own_iter_12.caffemodel", caffe.TEST)
materials.report(
    {
        "losses": losses,
        "tested": solver.test_nets[0].blobs["loss"].data,
        "loss weights": list(final._blob_loss_weights),
        "batch": solver.net.layers[0].size,
        "hidden": final.params["hidden"][0].data,
        "gain": final.params["gain"][0].data,
        "final": final.forward()["loss"],
    }
)
