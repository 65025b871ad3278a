"""The cache holds machine code. It is private to its user, and nothing that befalls it costs more than time."""

import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import run_python

from caffepy.backends import diskcache
from caffepy.backends.cpu.jit import target

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's modes, users and homes")
needs_root = pytest.mark.skipif(getattr(os, "geteuid", bool)() != 0, reason="only root can act as another user")
NOBODY = 54321

RUN = """
import os, caffepy
from caffepy.backends.cpu import backend
from caffepy.backends.cpu.jit import compiler
from caffepy.formats.netfile import parse_net
text = 'input: "x" input_shape { dim: 3 } layer { name: "y" type: "ReLU" bottom: "x" top: "y" }'
net = caffepy.Net(parse_net(text, "net"))
compiled, object_code = [], compiler.Kernel.object_code
compiler.Kernel.object_code = lambda kernel, *rest: compiled.append(rest[1]) or object_code(kernel, *rest)
%s
assert net.forward(x=[-1, 2, 3])["y"].tolist() == [0, 2, 3]
print(len(compiled))
"""


def compilations(folder, prelude="", **variables):
    """In a new process."""
    environment = {name: value for name, value in os.environ.items() if name not in ("HOME", "XDG_CACHE_HOME")}
    environment |= {"CAFFEPY_CACHE_DIR": str(folder), **variables}
    return int(run_python(RUN % prelude, env=environment, cwd=variables.get("PWD")))


@pytest.fixture
def entry(tmp_path):
    diskcache.write(path := tmp_path / "cache" / "kernels" / "entry.bin", b"code")
    assert diskcache.read(path) == b"code"
    return path


def test_the_cache_is_private_whatever_the_umask(tmp_path):
    assert compilations("", "os.umask(0)", HOME=str(tmp_path))
    (folder,) = tmp_path.rglob("caffepy")
    assert {stat.filemode(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {"drwx------", "-rw-------"}


@pytest.mark.parametrize("mode", [0o720, 0o702])
def test_nothing_is_read_that_others_can_write(entry, mode):
    entry.chmod(mode)
    assert diskcache.read(entry) is None
    diskcache.write(entry, b"new")
    assert diskcache.read(entry) == b"new"
    entry.parent.chmod(mode)
    assert diskcache.read(entry) is None
    diskcache.write(entry.with_name("other.bin"), b"code")
    assert os.listdir(entry.parent) == [entry.name]


@needs_root
@pytest.mark.parametrize("level", ["file", "folder"])
def test_nothing_is_read_that_another_user_owns(entry, level):
    os.chown(entry if level == "file" else entry.parent, NOBODY, NOBODY)
    assert diskcache.read(entry) is None


@pytest.mark.parametrize("level", ["file", "folder"])
def test_no_link_is_followed(entry, level, tmp_path):
    link = entry if level == "file" else entry.parent
    link.symlink_to(moved := link.rename(tmp_path / "moved"))
    assert diskcache.read(entry) is None
    diskcache.write(entry, b"new")
    assert (moved if level == "file" else moved / entry.name).read_bytes().endswith(b"code")


def test_any_damage_to_an_entry_is_noticed(entry):
    whole = entry.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], whole + whole[at:]):
            entry.write_bytes(damaged)
            assert diskcache.read(entry) is None


def test_a_pipe_or_a_folder_in_an_entrys_place_costs_a_compilation(tmp_path):
    count = compilations(tmp_path)
    for path, make in zip(sorted((tmp_path / "kernels").iterdir()), (os.mkfifo, os.mkdir), strict=True):
        path.unlink()
        make(path, 0o700)
    assert compilations(tmp_path) == count == 2


def test_processes_that_compile_at_once_leave_a_good_cache(tmp_path):
    meet = f"""
open({str(tmp_path)!r} + f"/ready{{os.getpid()}}", "w").close()
import time
while len(os.listdir({str(tmp_path)!r})) < 3: time.sleep(0.001)"""
    with ThreadPoolExecutor(3) as pool:
        assert any(list(pool.map(compilations, [tmp_path / "cache"] * 3, [meet] * 3)))
    assert compilations(tmp_path / "cache") == 0


def test_a_reader_never_gets_a_mixture_from_concurrent_writers(entry):
    run_python(f"""
import os, pathlib
from caffepy.backends import diskcache
path, contents = pathlib.Path({str(entry)!r}), [bytes([at]) * (50_000 + at) for at in range(4)]
first = os.fork()
second = os.fork()
for _ in range(200):
    diskcache.write(path, contents[2 * bool(first) + bool(second)])
    assert diskcache.read(path) in (None, *contents)
assert all(os.waitpid(child, 0)[1] == 0 for child in ([first, second] if first and second else [second] * bool(second)))
""")


def test_a_full_disk_costs_only_time(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert compilations(tmp_path, full) == compilations(tmp_path) > 0


# Root may write anywhere, so it gives that up, once all that it needs has been read.
AS_A_USER = f"""
import platformdirs
compiler._source_digest()
if not os.geteuid(): os.setuid({NOBODY})"""


def test_a_read_only_home_costs_only_time(tmp_path):
    (home := tmp_path / "home").mkdir(0o555)
    assert compilations("", AS_A_USER, HOME="/proc/self/cwd", PWD=str(home))
    assert not os.listdir(home)


@needs_root
def test_a_user_without_a_home_writes_nothing(tmp_path):
    tmp_path.chmod(0o777)
    assert compilations("", AS_A_USER, PWD=str(tmp_path))
    assert not os.listdir(tmp_path)


@pytest.mark.skipif("avx2" not in target.available(), reason="needs a processor that can pose as an older one")
def test_another_processor_compiles_its_own_kernels(tmp_path):
    older = """
import llvmlite.binding as llvm
features = llvm.get_host_cpu_features()
features.update({name: False for name in features if name.startswith(%r)})
llvm.get_host_cpu_features = lambda: features"""
    count = compilations(tmp_path)
    assert compilations(tmp_path, older % "avx") == count
    assert compilations(tmp_path, older % "movbe") == count, "one feature is enough"
    assert compilations(tmp_path) == 0
