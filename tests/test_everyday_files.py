"""Files as people really save them, and commands run from another folder, give what clean ones give."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from support import assert_close, call, layer, source

import caffepy
from caffepy.data.databases import Database
from caffepy.formats.blobproto import write_blob

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 4, 6, 3), np.uint8)
BGR = PIXELS.transpose(0, 3, 1, 2)[:, ::-1].astype(np.float32)
NAMES = ["my café 1.png", "b.PNG", "c.png"]
LABELS = ["sac à main", "b c", "d"]


def fields(kind, text):
    return f"{kind}_param {{ {text} }}"


def image_data(source="list.txt", root="in/", more=""):
    own = fields("image_data", f'source: "{source}" root_folder: "{root}" batch_size: 3')
    return layer("ImageData", "d", "", own + more, "x label")


FC = fields("inner_product", 'num_output: 3 weight_filler { type: "gaussian" std: 0.001 }')
HEAD = layer("InnerProduct", "fc é", "x", FC, "y") + layer("SoftmaxWithLoss", "loss", "y label")
WINDOWS = fields("window_data", 'source: "windows.txt" batch_size: 6 fg_fraction: 0.5')
SOLVER = 'base_lr: 1e-6\nlr_policy: "fixed"\nmax_iter: 2\nrandom_seed: 1\n'
TEXTS = {
    "né t.prototxt": "# Für Bilder\n" + image_data() + HEAD,
    "solver.prototxt": f'# Lösung\nnet: "né t.prototxt"\nsnapshot_prefix: "ré sultats/s"\n{SOLVER}',
    "list.txt": "".join(f"{name}  {at}\n" for at, name in enumerate(NAMES)),
    "h5.txt": "in/é 0.h5\nin/é 1.h5\n",
    "windows.txt": f"# 0\nin/{NAMES[0]}\n3\n4\n6\n2\n1  0.9  1  1  3  3\n0  0.1  0  0  2  2\n",
    "labels.txt": "\n".join(LABELS).replace(" ", "\t") + "\n",
    "deploy.caffepy.toml": '# Für Bilder\nscale  =  "1/255"\nlabels = "labels.txt"\n',
    "deploy.prototxt": source("x", 1, 3, 4, 6)
    + layer("Pooling", "p", "x", fields("pooling", "global_pooling: true pool: AVE"))
    + layer("Softmax", "y", "p"),
    "h5.prototxt": layer("HDF5Data", "x", "", fields("hdf5_data", 'source: "h5.txt" batch_size: 4')),
    "windows.prototxt": layer("WindowData", "d", "", WINDOWS + fields("transform", "crop_size: 3"), "x label"),
}
SPELLINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "joined-boms": lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(keepends=True)),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("  ", "\t").replace("\n", "\t\n\t").encode(),
    "blank-lines": lambda text: ("\n" + text.replace("\n", " \n\n  \n")).encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "latin-1-comments": lambda text: b"".join(
        line.encode("latin-1" if line.startswith("#") else "utf-8") for line in text.splitlines(keepends=True)
    ),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "pro jét").mkdir()
    monkeypatch.chdir(folder)
    Path("in").mkdir()
    Path("ré sultats").mkdir()
    for name, pixels in zip(NAMES, PIXELS, strict=True):
        Image.fromarray(pixels).save(f"in/{name}", "PNG")
    for at in range(2):
        with h5py.File(f"in/é {at}.h5", "w") as file:
            file["x"] = np.arange(4.0).reshape(2, 2) + 4 * at
    for name, text in TEXTS.items():
        Path(name).write_text(text, "utf-8")
    return folder


def computed(arguments, blob="x"):
    call(f"run {arguments} -o out.npz")
    with np.load("out.npz") as saved:
        return saved[blob]


def results(folder="."):
    """Of commands that between them read every one of the texts."""
    call(f"train '{folder}/solver.prototxt'")
    snapshot = Path(folder, "ré sultats/s_iter_2.caffemodel")
    weights = snapshot.read_bytes()
    snapshot.unlink()
    call(f"convert images '{folder}/in' '{folder}/list.txt' db")
    records = list(Database.open("db"))
    shutil.rmtree("db")
    tested = call(f"test '{folder}/h5.prototxt' --iterations 1 --json").stdout
    (classes,) = json.loads(call(f"run '{folder}/deploy.prototxt' '{folder}/in/c.png' --json").stdout)
    assert all(json.dumps(label) in json.dumps(classes["outputs"]) for label in LABELS)
    assert computed(f"'{folder}/h5.prototxt'").ravel().tolist() == list(range(8))
    return weights, records, tested, classes["outputs"], computed(f"'{folder}/windows.prototxt'").tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_texts_as_editors_save_them(spelling):
    clean = results()
    for name, text in TEXTS.items():
        Path(name).write_bytes(SPELLINGS[spelling](text))
    assert results() == clean
    assert "fc é" in call("inspect 'né t.prototxt'").stdout


def test_accents_in_an_ascii_locale():
    call("train solver.prototxt")
    snapshot = Path("ré sultats/s_iter_2.caffemodel")
    clean = snapshot.read_bytes()
    snapshot.unlink()
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-m", "caffepy", "train", "solver.prototxt"], env=os.environ | locale, check=True)
    assert snapshot.read_bytes() == clean


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_a_list_and_its_pictures_from_a_latin_1_system():
    os.rename(f"in/{NAMES[0]}", f"in/{NAMES[0]}".encode("latin-1"))
    Path("list.txt").write_text(TEXTS["list.txt"], "latin-1")
    Path("net.prototxt").write_text(image_data())
    assert_close(computed("net.prototxt"), BGR)
    call("convert images in list.txt db")
    assert next(iter(Database.open("db")))[0] == b"00000000_my caf\xe9 1.png"


def test_a_comment_in_another_encoding_survives_a_rewrite():
    comment = "# 输入层\n".encode("gbk")
    Path("old.prototxt").write_bytes(
        comment + b'input: "x" input_shape { dim: 1 }\nlayers { type: RELU bottom: "x" top: "y" }'
    )
    call("convert net old.prototxt old.prototxt")
    assert Path("old.prototxt").read_bytes().startswith(comment + b"layer")
    Path("bad.prototxt").write_bytes(b"layer { typo: 1 } " + comment)
    with pytest.raises(caffepy.FormatError, match="typo") as caught:
        caffepy.Net("bad.prototxt")
    assert "# \ufffd" in str(caught.value), "the message can be printed"


def test_from_another_folder(project, monkeypatch):
    clean = results()
    monkeypatch.chdir(project.parent)
    assert results(project.name) == clean


def test_every_path_is_found_beside_its_net_or_else_the_solver(project, monkeypatch):
    call("train solver.prototxt")
    call("convert images in list.txt db")
    Path("nets").mkdir()
    write_blob("nets/mean.binaryproto", BGR[:1])
    write_blob("gain.binaryproto", np.eye(3, dtype=np.float32)[None, None])
    data = fields("data", 'source: "db" backend: LMDB batch_size: 3') + fields(
        "transform", 'mean_file: "mean.binaryproto"'
    )
    gain = layer("InfogainLoss", "gain", "y label", fields("infogain_loss", 'source: "gain.binaryproto"'))
    Path("nets/train.prototxt").write_text(layer("Data", "d", "", data, "x label") + HEAD + gain, "utf-8")
    Path("nets/test.prototxt").write_text(image_data(root="in") + HEAD, "utf-8")
    nets = 'train_net: "nets/train.prototxt" test_net: "nets/test.prototxt" test_iter: 1 test_interval: 9'
    start = 'weights: "ré sultats/s_iter_2.caffemodel" snapshot_prefix: "nets/"'
    Path("s.prototxt").write_text(f"{nets} {start} {SOLVER}", "utf-8")
    trained = caffepy.Net("né t.prototxt", weights="ré sultats/s_iter_2.caffemodel").params["fc é"][0].data
    monkeypatch.chdir(project.parent)
    solver = caffepy.get_solver(project / "s.prototxt")
    assert np.array_equal(solver.net.params["fc é"][0].data, trained)
    solver.solve()
    assert_close(solver.net.blobs["x"].data, BGR - BGR[0])
    assert_close(solver.test_nets[0].blobs["x"].data, BGR)
    assert (project / "nets/s_iter_2.solverstate").is_file()


def test_the_working_directory_comes_first(project, monkeypatch):
    monkeypatch.chdir(project.parent)
    Path("list.txt").write_text("c.png 7\n")
    Path("ré sultats").mkdir()
    Path(project, "net.prototxt").write_text(image_data())
    assert caffepy.Net(project / "net.prototxt").forward()["label"].tolist() == [7, 7, 7]
    caffepy.get_solver(project / "solver.prototxt").snapshot()
    assert Path("ré sultats/s_iter_0.caffemodel").is_file()


def test_a_lists_entries_may_start_at_the_list():
    shutil.move("list.txt", "in")
    Path("net.prototxt").write_text(image_data("in/list.txt", ""))
    assert_close(computed("net.prototxt"), BGR)


@pytest.mark.parametrize("missing", ["né t.prototxt", "list.txt", "in/b.PNG", "ré sultats"])
def test_an_error_names_both_places(missing, project, monkeypatch):
    os.rename(missing, "gone")
    monkeypatch.chdir(project.parent)
    error = call(f"train '{project}/solver.prototxt'", status=1).stderr
    assert f"looked for {project.parent / missing} and for {project / missing}\n" in error


@pytest.mark.parametrize(
    ("name", "content", "command", "cause"),
    [
        ("deploy.caffepy.toml", b'labels = ""', "deploy.prototxt in", "labels cannot be ''"),
        ("deploy.caffepy.toml", b"mean = " + b"[" * 5000, "deploy.prototxt in", "not valid TOML"),
        ("labels.txt", b"PK\x03\x04\0\0", "deploy.prototxt in", "labels.txt is a binary file"),
        ("windows.txt", b"# 0\nin/c.png\n3 4 6 1\n\n1 0,9 0 0 2 2", "windows.prototxt", "windows.txt:5:1"),
        ("h5.txt", b"in/\0.h5", "h5.prototxt", "cannot read in/"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_faulty_text_is_named(name, content, command, cause):
    Path(name).write_bytes(content)
    assert cause in call(f"run {command}", status=1).stderr


def oriented(number):
    exif = Image.Exif()
    exif[0x0112] = number
    return exif


COLOUR, GREY = PIXELS[0], PIXELS[0, ..., 0]
ALPHA = PIXELS[1, ..., 0]
# What a camera stores, by the EXIF standard's meaning of each orientation.
STORED = {
    2: COLOUR[:, ::-1],
    3: COLOUR[::-1, ::-1],
    4: COLOUR[::-1],
    5: COLOUR.swapaxes(0, 1),
    6: COLOUR.swapaxes(0, 1)[::-1],
    7: COLOUR.swapaxes(0, 1)[::-1, ::-1],
    8: COLOUR.swapaxes(0, 1)[:, ::-1],
}


def palette():
    picture = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6)).convert("P")
    picture.putpalette(COLOUR.tobytes())
    return picture


def save_pictures():
    """Each file's name, and the RGB or grey that it shows."""
    deep = GREY.astype(np.uint16) * 257
    for name, picture, options, shown in [
        ("grey.PNG", Image.fromarray(GREY), {}, GREY),
        ("grey-alpha.png", Image.fromarray(np.dstack([GREY, ALPHA])), {}, GREY),
        ("bits.png", Image.fromarray(GREY > 127), {}, (GREY > 127) * 255),
        ("deep.png", Image.fromarray(deep), {}, GREY),
        ("deep.pgm", Image.fromarray(deep), {}, GREY),
        ("deep.TIF", Image.fromarray(deep.astype(">u2")), {}, GREY),
        ("palette.BMP", palette(), {}, COLOUR),
        ("palette-alpha.png", palette(), {"transparency": ALPHA.tobytes()}, COLOUR),
        ("palette.gif", palette(), {"transparency": 3}, COLOUR),
        ("rgba.png", Image.fromarray(np.dstack([COLOUR, ALPHA])), {}, COLOUR),
        ("cmyk.tiff", Image.fromarray(COLOUR).convert("CMYK"), {}, COLOUR),
        ("cmyk.JPG", Image.new("CMYK", (6, 4), (255, 0, 255, 0)), {"quality": 100}, np.tile([0, 255, 0], (4, 6, 1))),
        ("damaged-exif.png", Image.fromarray(COLOUR), {"exif": b"Exif\0\0not a TIFF header"}, COLOUR),
        *(
            (f"turned{number}.{suffix}", Image.fromarray(pixels), {"exif": oriented(number), "lossless": True}, COLOUR)
            for number, pixels in STORED.items()
            for suffix in ("png", "webp", "tif")
        ),
    ]:
        picture.save(f"many/{name}", **options)
        yield name, np.broadcast_to(np.atleast_3d(shown), (4, 6, 3))


@pytest.mark.parametrize("way", ["run", "ImageData", "convert images", "convert images --encode png"])
def test_pictures_of_every_kind(way):
    Path("many").mkdir()
    shown = dict(sorted(save_pictures()))
    Path("list.txt").write_text("".join(f"{name} 0\n" for name in shown))
    if way == "run":
        net = source("in", 1, 3, 4, 6) + layer("Power", "x", "in")
    elif way == "ImageData":
        net = image_data(root="many").replace("batch_size: 3", f"batch_size: {len(shown)}")
    else:
        call(f"{way} many list.txt db")
        net = layer("Data", "x", "", fields("data", f'source: "db" backend: LMDB batch_size: {len(shown)}'))
    Path("net.prototxt").write_text(net)
    for got, (name, pixels) in zip(computed("net.prototxt" + " many" * (way == "run")), shown.items(), strict=True):
        assert_close(got, pixels.transpose(2, 0, 1)[::-1], what=name)


def test_a_photo_whose_exif_breaks_the_standard_is_still_turned():
    """Its resolution is text, which Pillow reads but cannot write."""
    entries = b"\x12\x01\x03\0\x01\0\0\0\x06\0\0\0" + b"\x1a\x01\x02\0\x03\0\0\x0072\0\0"
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4)
    Image.fromarray(STORED[6]).save("odd.jpg", exif=exif, quality=100, subsampling=0)
    Path("net.prototxt").write_text(source("in", 1, 3, 4, 6) + layer("Power", "x", "in"))
    assert_close(computed("net.prototxt odd.jpg"), BGR[:1], 0.02)


@pytest.mark.parametrize("suffix", ["npy", "NPY", "npz"])
@pytest.mark.parametrize(
    "change",
    [np.float64, np.uint8, np.float16, np.int64, np.asfortranarray, lambda x: x.astype(">f8"), lambda x: x[0]],
)
def test_arrays_of_every_kind(change, suffix):
    with open(f"a.{suffix}", "wb") as file:
        np.savez_compressed(file, x=change(BGR[:1])) if suffix == "npz" else np.save(file, change(BGR[:1]))
    assert np.array_equal(computed(f"deploy.prototxt a.{suffix} --blob x"), BGR[:1])


def test_unreadable_pictures_in_a_folder_are_named_and_the_rest_run():
    Path("in/empty.jpg").touch()
    Path("in/page.jpg").write_text("<html>Not found")
    Path("in/cut.png").write_bytes(Path("in/c.png").read_bytes()[:70])
    Path("in/link.png").symlink_to("nowhere")
    Path("in/folder.png").mkdir()
    result = call("run deploy.prototxt in --blob x -o out.npz", status=1)
    assert sorted(re.findall(r"cannot read in/(\w+)", result.stderr)) == ["cut", "empty", "folder", "link", "page"]
    assert_close(np.load("out.npz")["x"], BGR[[1, 2, 0]] / 255)


def test_hdf5_data_of_the_nets_name_is_not_taken_for_its_weights():
    shutil.copy("in/é 0.h5", "train.h5")
    Path("h5.txt").write_text("train.h5\n")
    Path("train.prototxt").write_text(TEXTS["h5.prototxt"] + layer("InnerProduct", "y", "x", FC))
    caffepy.Net("train.prototxt").save("trained.caffemodel")
    assert "trained.caffemodel, found beside the net" in call("test train.prototxt --iterations 1").stderr


def test_damaged_hdf5_weights_of_the_nets_name_are_not_passed_over():
    Path("net.prototxt").write_text(source("x", 1, 2) + layer("InnerProduct", "y", "x", FC))
    net = caffepy.Net("net.prototxt")
    net.save("other.caffemodel")
    net.save_hdf5("net.h5")
    os.truncate("net.h5", 1000)
    assert "net.h5 is not a whole HDF5 weights file" in call("run net.prototxt", 1).stderr


@pytest.mark.parametrize("mean", ["[10, 20, 30]", '"10,20,30"', '"10, 20, 30"'])
def test_a_cards_mean_may_be_spelt_as_the_option_is(mean, project, monkeypatch):
    Path("deploy.caffepy.toml").write_text(f"mean = {mean}\n")
    monkeypatch.chdir(project.parent)
    got = computed(f"'{project}/deploy.prototxt' '{project}/in/c.png' --blob x")
    assert_close(got, BGR[2:] - np.reshape([10, 20, 30], (3, 1, 1)))
