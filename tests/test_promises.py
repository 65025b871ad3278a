"""pycaffe's five promises (docs/python.md), against NumPy."""

import gc
import weakref

import numpy as np
import pytest
from support import assert_close, build, layer, randomise, source

import caffepy

pytestmark = pytest.mark.usefixtures("each_device")
TEXT = (
    source("x", 3, 4)
    + layer("InnerProduct", "a", "x", "inner_product_param { num_output: 5 }")
    + layer("ReLU", "relu", "a", tops="a")
    + layer("InnerProduct", "b", "a", "inner_product_param { num_output: 5 bias_term: false }")
    + layer("Eltwise", "y", "a b")
)


class Model:
    """A net, and copies of all that it held when this was made."""

    def __init__(self, text=TEXT, **options):
        self.net = randomise(build("force_backward: true\n", text, **options))
        self.x = self.net.blobs["x"].data.copy()
        self.wa, self.bias, self.wb = (blob.data.copy() for blobs in self.net.params.values() for blob in blobs)

    @property
    def before_relu(self):
        return self.x @ self.wa.T + self.bias

    @property
    def a(self):
        return np.maximum(self.before_relu, 0)

    @property
    def b(self):
        return self.a @ self.wb.T

    @property
    def y(self):
        return self.a + self.b


@pytest.fixture
def model():
    return Model()


def skipped(net):
    storages = {storage for pending in net.engine.pending for storage in pending.skipped}
    return {name for name, blob in net.blobs.items() if blob.storage in storages}


def test_unread_blobs_are_skipped(model):
    assert_close(model.net.forward()["y"], model.y)
    assert {"a", "b"} <= skipped(model.net)


@pytest.mark.parametrize("change", ["input", "input shape", "weights", "copy_from", "shared weights"])
def test_blobs_keep_their_values_when_their_sources_change(model, change, tmp_path):
    net, other = model.net, randomise(build(TEXT), 1)
    other.save(tmp_path / "other.caffemodel")
    if change == "shared weights":
        other.share_with(net)
    net.forward()
    if change == "input":
        net.blobs["x"].data[...] = 7
    elif change == "input shape":
        net.blobs["x"].reshape(9, 4)
    elif change == "copy_from":
        net.copy_from(tmp_path / "other.caffemodel")
    else:
        (net if change == "weights" else other).params["a"][0].data[...] = 7
    assert_close(net.blobs["a"].data, model.a)
    assert_close(net.blobs["b"].data, model.b)


def test_a_held_slice_of_a_blob_stays_current(model):
    row = model.net.blobs["b"].data[1]
    for _ in range(40):
        model.x = model.x + 0.1
        model.net.forward(x=model.x)
    assert_close(row, model.b[1])


def test_a_blob_that_was_read_once_is_skipped_again_later(model):
    assert model.net.blobs["b"].data.shape == (3, 5)
    for _ in range(40):
        model.net.forward()
    assert "b" in skipped(model.net)
    assert_close(model.net.blobs["b"].data, model.b)


def test_a_replay_leaves_edited_outputs_alone(model):
    model.net.forward()["y"][...] = 5
    assert_close(model.net.blobs["b"].data, model.b)
    assert (model.net.blobs["y"].data == 5).all()


def test_random_layers_are_not_replayed():
    net = build(
        "force_backward: true\n",
        source("x", 50, 40),
        layer("Dropout", "d", "x"),
        layer("TanH", "y", "d"),
        phase=caffepy.TRAIN,
    )
    masks = []
    for _ in range(2):
        y = net.forward(x=np.ones((50, 40)))["y"]
        masks.append(net.blobs["d"].data.copy())
        assert_close(y, np.tanh(masks[-1]))
        assert_close(net.backward(y=np.ones((50, 40)))["x"], masks[-1] * (1 - y * y))
    assert set(np.unique(masks)) == {0, 2}
    assert np.mean(masks) == pytest.approx(1, abs=0.06)
    assert not np.array_equal(*masks)


def test_statistics_are_updated_once_a_pass():
    net = build(
        "force_backward: true\n",
        source("x", 4, 2),
        layer("BatchNorm", "n", "x"),
        layer("TanH", "y", "n"),
        phase=caffepy.TRAIN,
    )
    net.forward(x=np.arange(8).reshape(4, 2))
    assert net.blobs["n"].data.any()
    net.backward()
    assert_close(net.params["n"][0].data, [3, 4])
    assert net.params["n"][2].data == 1


def test_writes_through_a_held_slice_reach_every_pass(model):
    row = model.net.params["b"][0].data[2]
    for value in (1, 1, 2, 3):
        row[...] = model.wb[2] = value
        assert_close(model.net.forward()["y"], model.y)
    row[...] = 50
    assert_close(model.net.blobs["b"].data, model.b)
    model.wb[2] = 50
    del row
    assert_close(model.net.forward()["y"], model.y)
    assert "a" in skipped(model.net), "a net whose weights nobody holds is lean again"


def test_writes_reach_sharing_nets_and_saved_files(model, tmp_path):
    twin = build(TEXT)
    twin.forward()
    twin.share_with(model.net)
    assert_close(twin.forward(x=model.x)["y"], model.y)
    model.net.params["a"][1].data += 1
    model.bias += 1
    assert_close(twin.forward()["y"], model.y)
    twin.save(tmp_path / "saved")
    assert_close(build(TEXT, weights=tmp_path / "saved").forward(x=model.x)["y"], model.y)


def test_weights_can_be_loaded_after_a_sharing_net_is_gone(model, tmp_path):
    model.net.save(tmp_path / "saved")
    build(TEXT).share_with(model.net)
    gc.collect()
    model.net.copy_from(tmp_path / "saved")
    assert_close(model.net.forward()["y"], model.y)


def test_a_range_ends_inside_an_in_place_chain(model):
    assert_close(model.net.forward(end="a")["a"], model.before_relu)
    assert not model.net.blobs["y"].data.any()
    assert_close(model.net.forward(start="relu")["y"], model.y)


def test_a_range_reads_what_the_user_wrote_and_leaves_the_rest(model):
    net = model.net
    net.forward()
    net.blobs["a"].data[...] = 1  # "b" reads this through a split.
    assert_close(net.forward(start="b", end="b")["b"], np.ones((3, 5)) @ model.wb.T)
    assert_close(net.blobs["y"].data, model.y)


def test_a_later_range_keeps_the_skipped_blobs_before_it(model):
    model.net.forward()
    model.net.blobs["x"].data[...] = 0
    model.net.forward(start="y")
    assert_close(model.net.blobs["b"].data, model.b)


@pytest.mark.parametrize("hold_weights", [False, True])
def test_backward_uses_what_in_place_layers_overwrote(model, hold_weights):
    net, upstream = model.net, np.arange(15).reshape(3, 5)
    held = net.params["a"][1].data if hold_weights else None
    net.forward()
    (held if hold_weights else net.params["a"][1].data)[...] = 100  # This would open every ReLU.
    at_a = (upstream + upstream @ model.wb) * (model.before_relu > 0)
    assert_close(net.backward(y=upstream)["x"], at_a @ model.wa)
    assert_close(net.blobs["a"].data, model.a)
    assert_close(net.blobs["a"].diff, at_a)
    assert_close(net.params["a"][0].diff, at_a.T @ model.x)


def test_backward_sees_units_that_the_user_switched_off(model):
    net = model.net
    net.forward()
    net.blobs["a"].data[:, 1:] = 0
    net.forward(start="b")
    at_a = (1 + np.ones((3, 5)) @ model.wb) * (model.before_relu > 0) * [1, 0, 0, 0, 0]
    assert_close(net.backward(y=np.ones((3, 5)))["x"], at_a @ model.wa)


def test_backward_over_a_range(model):
    net = model.net
    net.forward(end="b")
    net.blobs["b"].diff[...] = 1
    (diff,) = net.backward(start="b", end="b").values()
    assert_close(diff, np.ones((3, 5)) @ model.wb)
    assert not net.blobs["x"].diff.any()
    assert_close(net.backward(start="b")["x"], (diff * (model.before_relu > 0)) @ model.wa)


def test_views_outlive_evicted_plans(model):
    y = model.net.forward()["y"]
    for rows in range(1, 150):
        model.net.blobs["x"].reshape(rows % 3 + 1, 4, *[1] * (rows % 30))
        model.net.forward()
    model.net.blobs["x"].reshape(3, 4)
    model.x = -model.x
    model.net.forward(x=model.x)
    assert_close(y, model.y)


def test_a_dropped_net_frees_its_memory():
    net = Model().net
    net.forward()
    watched = (
        weakref.ref(net.params["a"][0].storage),
        weakref.ref(getattr(net.engine.backend, "machine", net.engine.backend)),
    )
    del net
    gc.collect()
    assert [reference() for reference in watched] == [None, None]
