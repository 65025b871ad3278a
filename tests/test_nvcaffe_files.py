"""NVCaffe's BatchNorm, through converting and pruning."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from prune_support import conv, dense, in_place, prune, save_model, stored
from support import assert_close, call, source
from weights_support import FORK_FIELDS, blob_of, in_a_folder, parsed, save, values_of  # noqa: F401 (a fixture)

import caffepy

FIVE = "batch_norm_param { scale_bias: true }"
STEM = source("x", 2, 3, 4, 4) + conv("a", "x", 8)


def with_stale_weight():
    """Gives the file's bytes, and the net as NVCaffe computes it."""
    net = save_model(STEM, in_place("BatchNorm", "a"), dense("y", "a", 2))
    net.params["a_BatchNorm"][2].data[...] = 999
    net.save("in.caffemodel")
    net.params["a_BatchNorm"][2].data[...] = 1
    message = parsed("in.caffemodel")
    for layer in message.layer:
        layer.MergeFromString(FORK_FIELDS[:3])
    return save(message), net


def to_old_order(*, legacy=False):
    message = parsed("in.caffemodel")
    for layer in (layer for layer in message.layer if layer.type == "BatchNorm"):
        arrays = [values_of(layer.blobs[at]).reshape(1, -1, 1, 1) for at in (3, 4, 0, 1, 2)]
        layer.ClearField("blobs")
        layer.blobs.extend(blob_of(x, legacy=legacy) for x in arrays)
    save(message, "old.caffemodel")


def output(weights, like, net="net.prototxt"):
    return caffepy.Net(net, weights=weights).forward(x=like.blobs["x"].data)["y"]


@pytest.mark.parametrize(
    "command",
    [
        "convert weights in.caffemodel out.caffemodel --encoding packed",
        "convert weights in.caffemodel out.caffemodel --dtype float16",
        "convert weights in.caffemodel out.caffemodel --schema v1",
        "prune in.caffemodel -o out.caffemodel --sparsity 0.5",
        "prune in.caffemodel -o out.caffemodel --channels 0.5 --net net.prototxt --no-measure",
    ],
)
def test_a_caffemodel_for_other_readers_has_no_stale_weight(command):
    with_stale_weight()
    call(command)
    assert stored("out.caffemodel")["a_BatchNorm"][2].item() == 1


def test_named_arrays_need_no_note_and_still_come_back_the_same():
    content, net = with_stale_weight()
    for name in ("out.h5", "out.npz", "out.safetensors", "small.npz --compact"):
        call(f"convert weights in.caffemodel {name}")
        call(f"convert weights {name.split()[0]} back.caffemodel")
        assert Path("back.caffemodel").read_bytes() == content
    with h5py.File("out.h5", "r+") as file:
        file.attrs.clear()
    np.savez("bare.npz", **{key: x for key, x in np.load("out.npz").items() if "/" in key})
    for name in ("in.caffemodel", "out.h5", "bare.npz"):
        assert_close(output(name, net), net.forward()["y"])


@pytest.mark.parametrize("target", ["out.caffemodel", "out.caffemodel --nd-shapes", "out.npz"])
def test_the_old_order_in_legacy_shapes_converts_with_its_net(target):
    net = save_model(STEM, in_place("BatchNorm", "a", FIVE), dense("y", "a", 2))
    to_old_order(legacy=True)
    assert not call(f"convert weights old.caffemodel {target} --net net.prototxt").stderr
    assert_close(output(target.split()[0], net), net.forward()["y"])


def test_a_layer_of_one_channel_has_the_order_of_the_others():
    net = save_model(STEM, in_place("BatchNorm", "a", FIVE), conv("y", "a", 1), in_place("BatchNorm", "y", FIVE))
    to_old_order()
    assert_close(output("old.caffemodel", net), net.forward()["y"])


@pytest.mark.parametrize("weights", ["in.caffemodel", "old.caffemodel"])
@pytest.mark.parametrize("live", [[1, 2, 4, 7], [5]])
def test_channels_without_gain_go_first(weights, live):
    net = save_model(STEM, in_place("BatchNorm", "a", FIVE), dense("y", "a", 2))
    for blob in net.params["a_BatchNorm"][3:]:
        blob.data[...] *= np.isin(np.arange(8), live)
    net.save("in.caffemodel")
    to_old_order()
    prune(f"--channels {1 - len(live) / 8} --net net.prototxt --no-measure", weights)
    assert len(stored("out.caffemodel")["a"][0]) == len(live)
    assert_close(output("out.caffemodel", net, "out.prototxt"), net.forward()["y"])


@pytest.mark.parametrize("weights", ["in.caffemodel", "old.caffemodel"])
def test_channels_that_feed_only_outputs_without_gain_go_first(weights):
    net = save_model(STEM, conv("y", "a", 2), in_place("BatchNorm", "y", FIVE))
    net.params["y"][0].data[0, :4] = net.params["y"][0].data[1, 4:] = 0
    net.params["y"][0].data[1] *= 10
    net.params["y_BatchNorm"][3].data[1] = net.params["y_BatchNorm"][2].data[0] = 0
    net.save("in.caffemodel")
    to_old_order()
    prune("--channels 0.5 --net net.prototxt --no-measure", weights)
    assert_close(output("out.caffemodel", net, "out.prototxt"), net.forward()["y"])
