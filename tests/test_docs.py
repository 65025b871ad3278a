"""The docs' commands and links work. Their files are the bundled LeNet's, under the names that the docs use."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from caffepy.cli.main import main
from PIL import Image
from support import ROOT, call, run_python
from test_dnn import cv2  # noqa: F401 (a fixture)

import caffepy
from caffepy.formats import blobproto

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "models" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = re.compile(r"cuda|--gpu|srun|\b(NET|SOLVER|FILE|IN|DB)\b")
"""It needs a GPU or a cluster, or it is a synopsis."""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def command_lines():
    pages = [page for page in PAGES if page.name != "caffe-binary.md"]  # test_caffe_binary.py runs its lines.
    lines = [line.partition(" #")[0].strip() for page in pages for x in blocks(page, "sh") for line in x.splitlines()]
    return [line for line in lines if re.search(r"(^|\s)caffe(py)? ", line)]


@pytest.fixture
def lenet(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "models" / "fashion_lenet", tmp_path / "lenet"))


@pytest.fixture
def users_files(lenet):
    shutil.copy("lenet.prototxt", "deploy.prototxt")
    shutil.copy("train.prototxt", "train_val.prototxt")
    shutil.copytree("samples", "photos")
    for name in ("net", "nvcaffe", "pruned"):
        shutil.copy("lenet.caffemodel", f"{name}.caffemodel")
    Path("solver.prototxt").write_text(Path("demo_solver.prototxt").read_text().replace("600", "4"))
    blobproto.write_blob("mean.binaryproto", np.ones((1, 1, 28, 28), np.float32))
    net = caffepy.Net("deploy.prototxt", weights="net.caffemodel")
    batch = np.random.default_rng(0).random(net.blobs["data"].shape, np.float32)
    np.savez("dump.npz", data=batch, **net.forward(data=batch))
    return batch


def use_colour():
    Path("deploy.prototxt").write_text(re.sub(r"\b1(\D+28\D+28)", r"3\1", Path("deploy.prototxt").read_text()))
    caffepy.Net("deploy.prototxt").save("net.caffemodel")
    Image.open("samples/bag.png").convert("RGB").save("photo.jpg")


@pytest.mark.parametrize("line", [line for line in command_lines() if not ELSEWHERE.search(line)])
def test_a_command_runs(line, users_files):
    if "photo.jpg" in line:
        use_colour()
    program, *words = shlex.split(re.sub(r"\[.*?]", "", line))
    if program == "caffepy":
        call(shlex.join(words))
    else:
        folder = Path(sys.executable).parent
        words = [folder / word if word == "caffepy" else word for word in words]
        subprocess.run([folder / program, *words], check=True, timeout=100)


@pytest.mark.parametrize("line", [line for line in command_lines() if ELSEWHERE.search(line)])
def test_the_other_commands_have_the_options_shown(line):
    command, words = main, line.partition("caffepy ")[2].split()
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    shown = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words)))
    assert shown <= {name for parameter in command.params for name in parameter.opts}


def test_the_readme_shows_real_output(lenet):
    """Numbers may differ, since times and rounding do."""
    sessions = blocks("README.md", "console")[0].split("$ caffepy ")[1:]
    for command, *lines in (session.strip().splitlines() for session in sessions):
        found, *shown = (re.sub(r" *\d[\d.]*(e-\d+)?", "0", text) for text in (call(command).output, *lines))
        pattern = "".join(r"(.*\n)+" if line == "..." else re.escape(line) + "\n" for line in shown)
        assert re.fullmatch(pattern, found.replace("slower", "faster")), found
    assert len(sessions) == 4


def test_the_readmes_scripts_give_the_nets_outputs(users_files, cv2):  # noqa: F811
    scripts = blocks("README.md", "python")
    for script in scripts:
        exec(script, names := {"batch": users_files})
        np.testing.assert_allclose(names["prob"], np.load("dump.npz")["prob"], atol=1e-5)
    assert len(scripts) == 2


def test_a_layer_is_added_as_the_manual_says(tmp_path):
    *_, function, test = blocks("docs/python.md", "python")
    code = f"import caffepy, numpy as np\nfrom pathlib import Path\n{function}\n{test}\nprint(net.outputs)"
    assert run_python(code, cwd=tmp_path) == "['y']\n"


def anchors(page):
    heads = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", head.lower()).replace(" ", "-") for head in heads}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
