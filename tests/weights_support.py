"""Weights files written and read by protobuf itself, as the oracle for caffepy's field-by-field code."""

from pathlib import Path

import numpy as np
import pytest

from caffepy.schema import messages as pb

RAW_TYPES = {pb.FLOAT16: "<f2", pb.FLOAT: "<f4", pb.DOUBLE: "<f8"}
NAMES = ["conv", "conv", "conv/0", "conv/bn", "", "/", ".", "../up", "a//b", "é 卷", "x\0y", "a\\b", "conv~0", "mask"]
TYPES = ["Convolution", "InnerProduct", "BatchNorm", "Scale", "ReLU", "Custom"]
FORK_FIELDS = b"\x88\x09\x01" + b"\xca\x09\x03\xff\xff\xff"  # NVCaffe's varint 145, and junk under 153.


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hard_values(random, shape, dtype):
    """Any bits at all, with many zeros of either sign, denormals, infinities and signalling NaNs."""
    unsigned = np.dtype(dtype).str.replace("f", "u")
    bits = random.integers(0, np.iinfo(unsigned).max, shape, unsigned, endpoint=True)
    infinity, minus_zero = np.array([np.inf, -0.0], dtype).view(unsigned)
    special = np.array([0, 0, 0, minus_zero, 1, infinity, infinity + 1], unsigned)
    return np.where(random.random(shape) < 0.6, random.choice(special, shape), bits).view(dtype)


def blob_of(values, diff=None, *, raw=False, legacy=False):
    blob = pb.BlobProto()
    if legacy:
        blob.num, blob.channels, blob.height, blob.width = (1,) * (4 - values.ndim) + values.shape
    else:
        blob.shape.SetInParent()
        blob.shape.dim.extend(values.shape)
    for name, array in (("data", values), ("diff", diff)):
        if array is None:
            continue
        if raw or array.itemsize == 2:
            setattr(blob, f"raw_{name}_type", {v: k for k, v in RAW_TYPES.items()}[array.dtype.str])
            setattr(blob, f"raw_{name}", array.tobytes())
        else:  # Through bytes, as Python's floats would quieten a NaN. All sizes here are below 128 bytes.
            number = blob.DESCRIPTOR.fields_by_name["double_" * (array.itemsize == 8) + name].number
            blob.MergeFromString(bytes([number << 3 | 2, array.nbytes]) + array.tobytes())
    return blob


def values_of(blob):
    shape = (blob.num, blob.channels, blob.height, blob.width) if blob.HasField("num") else blob.shape.dim
    if blob.HasField("raw_data"):
        return np.frombuffer(blob.raw_data, RAW_TYPES[blob.raw_data_type]).reshape(shape)
    return np.array(blob.double_data or blob.data, "f8" if blob.double_data else "f4").reshape(shape)


def random_file(seed, dtypes=("f2", "f4", "f8"), *, schemas=(0, 1, 2), plain=False):
    """Writes in.caffemodel. A `plain` one has packed values and N-D shapes."""
    random, net = np.random.default_rng(seed), pb.NetParameter(name="net", input=["x"])
    schema = random.choice(schemas)
    for _ in range(random.integers(1, 9)):
        name = NAMES[random.integers(len(NAMES))]
        if schema == 2:
            layer = net.layer.add(name=name, type=random.choice(TYPES), top=["y"], param=[{"lr_mult": 2}])
        elif schema == 1:
            layer = net.layers.add(name=name, type=random.choice(["CONVOLUTION", "INNER_PRODUCT"]), blobs_lr=[2])
        else:
            layer = net.layers.add(top=["y"], layer={"name": name, "type": "conv", "kernelsize": 3}).layer
        if random.random() < 0.3:
            layer.MergeFromString(FORK_FIELDS[3 * (schema == 2 and random.random() < 0.5) :])
        for _ in range(random.integers(4)):
            shape, dtype = tuple(random.permutation([1, 1, 2, 3])[: random.integers(5)]), random.choice(dtypes)
            values, diff = (hard_values(random, shape, dtype) for _ in range(2))
            raw, legacy, with_diff = random.random(3) < (0.4 * (not plain), 0.4 * (not plain), 0.2)
            layer.blobs.append(blob_of(values, diff if with_diff else None, raw=raw, legacy=legacy))
    return save(net)


def save(net, path="in.caffemodel"):
    Path(path).write_bytes(net.SerializeToString())
    return Path(path).read_bytes()


def save_layers(path="in.caffemodel", kind="Convolution", **layers):
    net = pb.NetParameter()
    for name, arrays in layers.items():
        net.layer.add(name=name, type=kind, blobs=[blob_of(np.asarray(x), raw=np.size(x) > 15) for x in arrays])
    return save(net, path)


def parsed(path="out.caffemodel"):
    return pb.NetParameter.FromString(Path(path).read_bytes())


def layers_of(net):
    return [*net.layer, *(layer.layer if layer.HasField("layer") else layer for layer in net.layers)]
