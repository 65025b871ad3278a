"""Short ways to write and check a net."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from caffepy.cli.main import main
from click.testing import CliRunner

import caffepy
from caffepy.formats.netfile import parse_net

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "conformance"
PUBLIC = ROOT.parent / "shared" / "public"
needs_public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the third-party models are not beside the checkout")


def source(name, *shape):
    return f'layer {{ name: "{name}" type: "Input" top: "{name}" input_param {{ shape {{ dim: {list(shape)} }} }} }}\n'


def layer(kind, name, bottoms, fields="", tops=None):
    blobs = [f'bottom: "{blob}"' for blob in bottoms.split()]
    blobs += [f'top: "{blob}"' for blob in (name if tops is None else tops).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(blobs)} {fields} }}\n'


def build(*pieces, phase=caffepy.TEST, **options):
    return caffepy.Net(parse_net("".join(pieces), "net.prototxt"), phase, **options)


def randomise(net, seed=0):
    """Fills inputs and parameters, the latter so that activations stay near 1."""
    random = np.random.default_rng(seed)
    for context in net.layers:
        for position, blob in enumerate(context.blobs):
            if context.type == "BatchNorm" and position:
                blob.data[...] = random.uniform(0.5, 1.5, blob.shape)
            else:
                blob.data[...] = random.standard_normal(blob.shape) / np.sqrt(np.prod(blob.shape[1:]))
    for name in net.inputs:
        net.blobs[name].data[...] = random.standard_normal(net.blobs[name].shape)
    return net


def assert_close(got, want, tolerance=1e-5, what=""):
    """Relative to the largest expected value."""
    assert np.shape(got) == np.shape(want), what
    scale = np.abs(want).max(initial=0)
    assert np.isfinite(scale), what
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale + 1e-7, err_msg=what)


def call(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def run_python(code, **options):
    """In a fresh process that can import this module."""
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n{code}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
