"""Generate nets and a solver, and run one."""

import materials
import numpy as np

import caffe
import caffe.proto.caffe_pb2 as messages
from caffe import layers as L
from caffe import params as P
from caffe.net_spec import assign_proto
from caffe.proto.caffe_pb2 import TRAIN, SolverParameter


def text(message):
    """Old versions of protobuf print 1.0 where new ones print 1."""
    return str(message).replace(".0\n", "\n")


def unit(bottom, outputs, **options):
    rates = [dict(lr_mult=1, decay_mult=1), dict(lr_mult=2, decay_mult=0)]
    filler = dict(type="gaussian", std=0.25)
    conv = L.Convolution(bottom, num_output=outputs, param=rates, weight_filler=filler, **options)
    return conv, L.ReLU(conv, in_place=True)


def residual(n, bottom):
    n.conv1, n.relu1 = unit(bottom, 4, kernel_size=3, pad=1)
    n["res/a"], n["res/relu"] = unit(n.relu1, 4, kernel_size=[3, 1], pad=[1, 0], bias_term=True)
    n.total = L.Eltwise(n.relu1, n["res/relu"], operation=P.Eltwise.SUM, coeff=[1, -0.5])
    left, right = L.Slice(n.total, ntop=2, slice_point=[1])
    n.unused = L.Silence(left, ntop=0)
    pool = L.Pooling(L.LRN(right, local_size=3), pool=P.Pooling.AVE, kernel_size=2, stride=2)
    n.up = L.Deconvolution(pool, convolution_param=dict(num_output=2, kernel_size=2, stride=2, bias_term=False))
    n.tops["score"] = L.InnerProduct(L.Dropout(n.up, in_place=True), num_output=np.int64(3), name="head")
    return n.score


train = caffe.NetSpec()
train.data, train.label = L.Data(
    source="train_lmdb",
    backend=P.Data.LMDB,
    batch_size=8,
    ntop=2,
    include=dict(phase=TRAIN),
    transform_param=dict(mirror=True, mean_value=[104, 117, 123]),
)
train.loss = L.SoftmaxWithLoss(residual(train, train.data), train.label, loss_param=dict(ignore_label=255))
train.accuracy = L.Accuracy(train.score, train.label, top_k=2, include=[dict(phase=caffe.TEST, stage="val")])
train.own = L.Python(train.score, module="losses", layer="Own", param_str=str({"a": 1}), loss_weight=0.5)
train.loose = L.Concat(bottom=["data", "data"], axis=2)

deploy = caffe.NetSpec()
deploy.data = L.Input(shape=dict(dim=[2, 3, 6, 6]))
deploy.prob = L.Softmax(residual(deploy, deploy.data))
definition = deploy.to_proto()
definition.name = "Generated"
net = caffe.Net(materials.write("deploy.prototxt", definition), caffe.TEST)
materials.fill(net)

first, second = L.DummyData(shape=[dict(dim=[1, 2]), dict(dim=[1, 2])], ntop=2)
loss = L.EuclideanLoss(L.TanH(L.TanH(second), in_place=True), L.TanH(first))

solver = SolverParameter(base_lr=0.5, solver_mode=SolverParameter.CPU)
solver.test_net.append("test.prototxt")
solver.test_state.add().stage.extend(["val"])
for field, value in (("test_iter", 10), ("stepvalue", [5, 9]), ("train_state", dict(level=2))):
    assign_proto(solver, field, value)

materials.report(
    {
        "train": text(train.to_proto()),
        "deploy": text(definition),
        "unnamed": str(caffe.to_proto(loss, L.AbsVal(first))),
        "of a top": str(loss.to_proto()),
        "solver": str(solver),
        "tops": str([(name, top.fn.type_name, top.n) for name, top in deploy.tops.items() if name != "unused"]),
        "enums": [messages.Phase.Value("TEST"), P.LRN.WITHIN_CHANNEL, messages.V1LayerParameter.POOLING, P.Solver.GPU],
        "prob": net.forward(data=np.random.RandomState(4).randn(2, 3, 6, 6))["prob"],
    }
)
