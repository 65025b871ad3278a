"""NVCaffe's and caffe-jacinto's solver fields, against their formulas."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import PUBLIC, assert_close, build, call, layer, needs_public, randomise, source
from training_support import weights, write_solver

import caffepy
from caffepy.formats.prototxt import Prototxt
from caffepy.schema import messages as pb
from caffepy.solvers.setup import SolverFile

pytestmark = pytest.mark.usefixtures("training_folder")

MULTIPLIERS = "param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0.5 }"
REGRESSION = (
    source("x", 4, 3)
    + source("goal", 4, 2)
    + layer("InnerProduct", "y", "x", f"{MULTIPLIERS} inner_product_param {{ num_output: 2 }}")
    + layer("EuclideanLoss", "loss", "y goal")
    + layer("Scale", "unused", "x", "scale_param { filler { value: 3 } }")
    + layer("Scale", "frozen", "x", "param { lr_mult: 0 }")
)
STEPS = 6


def regression(fields, **settings):
    """Its bias starts at zero, and one blob gets no gradient."""
    solver = caffepy.get_solver(write_solver(f"max_iter: {STEPS} weight_decay: 0.2 {fields}", REGRESSION), **settings)
    random = np.random.default_rng(0)
    for blob in (solver.net.blobs["x"], solver.net.blobs["goal"], solver.net.params["y"][0]):
        blob.data[...] = random.standard_normal(blob.shape)
    return solver


def learned(solver):
    return [blob.data.astype(np.float64) for blob in (*solver.net.params["y"], *solver.net.params["unused"])]


def expected(solver, lr=lambda i: 0.05, momentum=lambda i: 0.9, decay=lambda i: 0.2, local=None, limit=np.inf):
    """`local` gives a blob's rate from the global one, its norm and its gradient's."""
    x, goal = (solver.net.blobs[name].data.astype(np.float64) for name in ("x", "goal"))
    blobs, kind, parts = learned(solver), solver.param.type, solver.param.iter_size
    first, second = ([np.zeros_like(blob) for blob in blobs] for _ in "12")
    for i in range(STEPS):
        error = (x @ blobs[0].T + blobs[1] - goal) / len(x)
        gradients = [error.T @ x, error.sum(0), np.zeros(3)]
        clipping = min(1, limit / parts / np.sqrt(sum(np.sum(g**2) for g in gradients)))
        for w, g, h, v, lr_mult, decay_mult in zip(
            blobs, gradients, first, second, (1, 2, 1), (1, 0.5, 1), strict=True
        ):
            rate = local(lr(i), np.linalg.norm(w), np.linalg.norm(g * clipping)) if local else lr(i) * lr_mult
            g, m, old = g * clipping + decay(i) * decay_mult * w, momentum(i), h.copy()
            if kind == "Adam":
                h[...], v[...] = m * h + (1 - m) * g, 0.999 * v + 0.001 * g**2
                w -= rate * np.sqrt(1 - 0.999 ** (i + 1)) / (1 - m ** (i + 1)) * h / (np.sqrt(v) + 1e-8)
            else:
                h[...] = m * h + rate * g
                w -= (1 + m) * h - m * old if kind == "Nesterov" else h
    return blobs


def larc(eta, combine=np.multiply):
    return lambda lr, w, g: combine(lr, eta * w / g if w and g else 1)


def falling(i):
    return 0.05 * (1 - i / STEPS)


CASES = {
    "momentum-poly": (
        'momentum: 0.5 momentum_policy: "poly" momentum_power: 2',
        {"momentum": lambda i: 0.5 + 0.49 * (i / STEPS) ** 2},
    ),
    "momentum-opt": (
        'type: "Nesterov" momentum_policy: "opt" lr_policy: "poly" power: 1',
        {"lr": falling, "momentum": lambda i: (1 - np.sqrt(falling(i)) / 2) ** 2},
    ),
    "momentum-opt-capped": ('momentum_policy: "opt" max_momentum: 0.3', {"momentum": lambda i: 0.3}),
    "decay-poly": ('weight_decay_policy: "poly"', {"decay": lambda i: 0.2 * (i / STEPS) ** 0.5}),
    "larc-scale": ("larc: true larc_eta: 0.5", {"local": larc(0.5)}),
    "larc-clip": ('larc: true larc_eta: 0.04 larc_policy: "clip"', {"local": larc(0.04, min)}),
    "larc-after-clipping": (
        "larc: true larc_eta: 0.1 iter_size: 2 clip_gradients: 0.5",
        {"local": larc(0.1), "limit": 0.5},
    ),
    "larc-adam": ('type: "Adam" larc: true larc_eta: 0.04 larc_policy: "clip"', {"local": larc(0.04, min)}),
    "local-lr-auto": (
        "local_lr_auto: true local_gw_ratio: 0.5",
        {"local": lambda lr, w, g: lr * (0.5 * w / (g + 0.2 * w) if w and g else 1)},
    ),
    "storage-only": ("solver_data_type: FLOAT16 store_blobs_in_old_format: true", {}),
}


@pytest.mark.parametrize("case", CASES)
def test_updates_follow_the_formula_and_resume_exactly(case, each_device):
    fields, formulas = CASES[case]
    solver = regression(f"snapshot: 3 {fields}")
    want = expected(solver, **formulas)
    solver.step(STEPS)
    for got, blob in zip(learned(solver), want, strict=True):
        assert_close(got, blob, 2e-5)
    assert (solver.net.params["frozen"][0].data == 1).all()
    resumed = regression(fields)
    resumed.restore("out/s_iter_3.solverstate")
    resumed.step(STEPS - 3)
    assert weights(resumed.net) == weights(solver.net)


def test_larc_in_fp16_follows_the_formula(gpu):
    solver = regression("larc: true larc_eta: 0.5", precision="fp16")
    want = expected(solver, local=larc(0.5))
    solver.step(STEPS)
    assert_close(learned(solver)[0], want[0], 4e-3)


@pytest.mark.parametrize(
    ("fields", "rates"),
    [
        ('rampup_interval: 4 rampup_lr: 0.2 lr_policy: "exp" gamma: 0.5', [0.2, 0.25, 0.4, 0.65, 1 / 16, 1 / 32]),
        ('min_lr: 0.2 lr_policy: "step" stepsize: 1 gamma: 0.5', [1, 0.5, 0.25, 0.2, 0.2, 0.2]),
        ('min_lr: 0.4 lr_policy: "poly" power: 1', [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.4]),
        ("min_lr: 0.1 rampup_interval: 2", [0.1, 0.25, 1]),
    ],
)
def test_the_rate_ramps_up_and_has_a_floor(fields, rates):
    solver, seen = regression(f"base_lr: 1 {fields}"), []
    for _ in rates:
        solver.apply_update()
        seen.append(solver.lr)
    assert_close(seen, rates)


def test_global_grad_scale_is_divided_out_and_starts_the_loss_scale(gpu):
    """The default scale, 2^12, would overflow fp16 and skip the step."""
    net = source("x", 1, 8) + layer("InnerProduct", "y", "x", "inner_product_param { num_output: 8 }")
    path = write_solver("base_lr: 1", "global_grad_scale: 100 " + net + layer("Reduction", "z", "y", "loss_weight: 64"))
    for precision in ("fp32", "fp16"):
        solver = caffepy.get_solver(path, precision=precision)
        solver.net.blobs["x"].data[...] = 1
        solver.step(1)
        assert (solver.net.params["y"][0].data == -64).all()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('eval_type: "detection"', "eval_type is an option of a fork"),
        ('lr_policy: "plateau" plateau_winsize: 10', 'lr_policy "plateau" is an option of a fork'),
        ("solver_type: SAG", 'type "SAG" is an option of a fork'),
        ("larc: true larc_turbo: true", "larc_turbo is an option of a fork"),
        ("test_and_snapshot_last_epochs: 2", "test_and_snapshot_last_epochs is an option of a fork"),
        ("stagelr: 0.1", "stagelr is an option of a fork"),
        ("solver_data_type: DOUBLE", "solver_data_type must be"),
        ('momentum_policy: "poyl"', 'momentum_policy "poyl" is not known'),
        ('momentum_policy: "opt" type: "Adam"', "momentum_policy cannot be used with Adam"),
        ('weight_decay_policy: "poly" max_iter: 0', "max_iter must be at least 1"),
        ("weight_decay_power: -1", "weight_decay_power must be at least 0"),
        ("larc: true local_lr_auto: true", "cannot be given together"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(fields, cause):
    assert cause in call(f"train {write_solver(fields)}", status=1).stderr


def test_statistics_over_parts_of_a_batch_are_refused():
    path = write_solver(net="bn_stats_batch_size: 2 " + REGRESSION)
    assert "bn_stats_batch_size is an option of a fork" in call(f"train {path}", status=1).stderr


@needs_public
def test_published_solvers_parse_and_only_detection_and_turbo_are_refused():
    refused = {}
    for path in PUBLIC.glob("prototxt/*solver*.prototxt"):
        Prototxt(path.read_text(), str(path), pb.SolverParameter())
        try:
            SolverFile(path)
        except caffepy.NetError as error:
            refused[path.stem] = error.field
    assert refused == {
        "jdetnet_ssd512_sparse_solver": "eval_type",
        "mobilenet_ssd_solver": "eval_type",
        "mobilenet_yolov3_lite_solver": "eval_type",
        "vgg_ssd300_solver": "eval_type",
        "nvcaffe_alexnet_solver_larc": "larc_turbo",
    }


def changing_net(kernel, classes, norm):
    return (
        source("x", 2, 2, 3, 3)
        + layer("Convolution", "conv", "x", f"convolution_param {{ num_output: 4 {kernel} }}")
        + layer("BatchNorm", "norm", "conv", norm)
        + layer("InnerProduct", "fc", "norm", f"inner_product_param {{ num_output: {classes} }}")
        + layer("BatchNorm", "last", "fc")
    )


def test_shapes_may_differ_only_if_the_solver_says_so():
    old = randomise(build(changing_net("kernel_h: 1 kernel_w: 3", 5, "")))
    old.save("old.caffemodel")
    net = changing_net("kernel_h: 3 kernel_w: 1", 6, "batch_norm_param { scale_bias: true }")
    for fields in ("", "ignore_shape_mismatch: false"):
        assert "needs weights of shape" in call(f"train {write_solver(fields, net)} -w old.caffemodel", status=1).stderr
    log = call(f"train {write_solver('ignore_shape_mismatch: true max_iter: 0', net)} -w old.caffemodel").stderr
    assert 'warning: layer "fc" needs weights of shape (6, 12), but old.caffemodel has (5, 12): skipped' in log
    new = build(net, weights="out/s_iter_0.caffemodel").params
    assert np.array_equal(new["conv"][0].data.ravel(), old.params["conv"][0].data.ravel())
    mean, variance, weight = (blob.data for blob in old.params["norm"])
    assert_close([new["norm"][at].data for at in (0, 1, 3)], [mean / weight, variance / weight, np.ones(4)])
    assert not any(blob.data.any() for blob in (*new["fc"], *new["last"]))


def test_quantize_gets_a_notice():
    Path("net.prototxt").write_text("quantize: true " + source("x", 1) + layer("ReLU", "y", "x"))
    assert call("run net.prototxt").stderr.count("warning: net.prototxt: quantize is not honoured") == 1
    with pytest.warns(UserWarning, match="quantize"):
        caffepy.Net("net.prototxt")


@pytest.mark.skipif(not Path("/dev/stdin").exists(), reason="no path for a pipe")
def test_a_solver_may_come_through_a_pipe():
    text = Path(write_solver("max_iter: 0")).read_text().replace('snapshot_prefix: "out/s"', "")
    subprocess.run([sys.executable, "-m", "caffepy", "train", "/dev/stdin"], input=text, text=True, check=True)
    assert Path("solver_iter_0.caffemodel").exists()
