"""The data layers' random parts, which no recorded case can cover, and `caffepy convert`."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from support import assert_close, build, call, layer, source

import caffepy
from caffepy.data import hdf5
from caffepy.data.databases import Cursor, Database, write_database
from caffepy.formats.blobproto import read_blob

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 4, 6, 3), np.uint8)
BGR = PIXELS.transpose(0, 3, 1, 2)[:, ::-1].astype(np.float32)


@pytest.fixture(autouse=True)
def _pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for at, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(f"in/é {at}.png")
    Path("list.txt").write_text("".join(f"é {at}.png\t{at} \r\n\r\n" for at in range(5)), "utf-8-sig")


def listed(fields, transform="", phase=caffepy.TEST):
    options = f'image_data_param {{ source: "list.txt" root_folder: "in/" {fields} }} transform_param {{ {transform} }}'
    return build(layer("ImageData", "data", "", options, tops="data label"), phase=phase)


@pytest.mark.parametrize(
    ("options", "backend"), [("", "LMDB"), ("--encode png", "LMDB"), ("--backend leveldb", "LEVELDB")]
)
def test_convert_images_and_mean(options, backend):
    if backend == "LEVELDB":
        pytest.importorskip("plyvel")
    call(f"convert images in list.txt db --shuffle {options}")
    call("convert mean db mean.binaryproto")
    assert_close(read_blob("mean.binaryproto"), BGR.mean(0, keepdims=True))
    fields = f'data_param {{ source: "db" backend: {backend} batch_size: 5 }} '
    fields += 'transform_param { mean_file: "mean.binaryproto" }'
    batch = build(layer("Data", "data", "", fields, tops="data label")).forward()
    labels = batch["label"].astype(int).tolist()
    assert labels != sorted(labels) == list(range(5))
    assert_close(batch["data"], BGR[labels] - BGR.mean(0))


def test_convert_reports_bad_pictures_and_replaces_nothing():
    Path("in/é 2.png").write_text("damaged")
    result = call("convert images in list.txt db --gray --size 2x3", status=1)
    assert "é 2.png" in result.stderr
    assert [key.decode() for key, _ in Database.open("db")] == [f"{at:08}_é {at}.png" for at in (0, 1, 3, 4)]
    assert "already exists" in call("convert images in list.txt db", status=1).stderr
    assert "none of the first" in call("convert images elsewhere list.txt other", status=1).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["db", "in", "list.txt"]


def test_a_damaged_database_is_an_error():
    call("convert images in list.txt db")
    with pytest.raises(caffepy.FileError, match="set backend: LMDB"):
        build(layer("Data", "data", "", 'data_param { source: "db" batch_size: 1 }'))
    Path("db/data.mdb").write_bytes(Path("db/data.mdb").read_bytes()[:8192])
    assert "truncated" in call("convert mean db mean.npy", status=1).stderr


def test_a_cursor_can_jump_to_any_running_number():
    write_database(Path("db"), "LMDB", [(b"%d" % at, b"%d" % at) for at in range(7)])
    cursor = Cursor(Database.open("db"))
    for number, count in np.random.default_rng(0).integers(1, 30, (40, 2)).tolist():
        assert [int(value) for _, value in cursor.read(number, count)] == [
            at % 7 for at in range(number, number + count)
        ]


def test_each_shuffled_epoch_has_every_picture_once():
    net = listed("batch_size: 3 shuffle: true")
    epochs = np.concatenate([net.forward()["label"].copy() for _ in range(20)]).reshape(-1, 5)
    assert (np.sort(epochs) == range(5)).all()
    assert len({tuple(epoch) for epoch in epochs}) > 5


def test_training_takes_every_crop_both_ways_round():
    caffepy.set_random_seed(0)
    net, found = listed("batch_size: 5", "crop_size: 3 mirror: true", caffepy.TRAIN), set()
    crops = {
        BGR[0, :, top : top + 3, left : left + 3][..., ::step].tobytes()
        for top in range(2)
        for left in range(4)
        for step in (1, -1)
    }
    for _ in range(200):
        found.add(net.forward()["data"][0].tobytes())
    assert found == crops


def test_a_bad_picture_fails_its_own_batch_and_no_earlier_one():
    Path("in/é 2.png").unlink()
    net = listed("batch_size: 1")
    assert [net.forward()["label"].item() for _ in range(2)] == [0, 1]
    with pytest.raises(caffepy.FileError, match=r'layer "data": cannot read in/é 2\.png'):
        net.forward()


@pytest.mark.parametrize("held", [0, 2**24], ids=["large files", "small files"])
def test_shuffled_hdf5_rows_stay_together(held, monkeypatch):
    monkeypatch.setattr(hdf5, "_LARGEST_HELD", held)
    for name, rows in (("a", np.arange(7)), ("b", np.arange(7, 12))):
        with h5py.File(f"{name}.h5", "w") as file:
            file["x"], file["y"] = rows, -rows[:, None]
    Path("files.txt").write_text("a.h5\nb.h5")
    net = build(
        layer("HDF5Data", "rows", "", 'hdf5_data_param { source: "files.txt" batch_size: 4 shuffle: true }', tops="x y")
    )
    batches = [{name: x.copy() for name, x in net.forward().items()} for _ in range(9)]
    assert all((batch["x"] == -batch["y"][:, 0]).all() for batch in batches)
    epochs = np.reshape([batch["x"] for batch in batches], (3, 12))
    assert (np.sort(epochs) == range(12)).all()
    assert (epochs[0] != epochs[1]).any()


def test_only_trusted_nets_write_hdf5_output():
    Path("net.prototxt").write_text(
        source("a", 2, 3)
        + source("b", 2)
        + layer("HDF5Output", "out", "a b", 'hdf5_output_param { file_name: "list.txt" }', tops="")
    )
    before = Path("list.txt").read_bytes()
    call("run net.prototxt")
    assert Path("list.txt").read_bytes() == before
    net = caffepy.Net("net.prototxt")
    for value in (1, 2):
        net.forward(a=np.full((2, 3), value), b=[0, 0])
    with h5py.File("list.txt") as file:
        assert file["data"][:, 0, 0, 0].tolist() == [1, 1, 2, 2]
