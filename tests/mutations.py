"""Seeded damage to a file's bytes, or to its fields. Each function takes a `random.Random` and the content."""

import io
import json
import math
import re
import zipfile
from functools import cache

import h5py
import numpy as np
from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor as Field

import caffepy
from caffepy.formats.keyed import NOTE
from caffepy.formats.prototxt import Prototxt

WHOLES = [0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 16, 17, 33, 100, -1, -1, -2, -3, -5, 1000, 65536]
WHOLES += [2**24 + 1, 2**31 - 1, -(2**31), 2**32 - 1, 2**63 - 1, -(2**63), 2**64 - 1]
REALS = [0, 0, 1, -1, 0.5, -0.5, 2, 0.999, 3.5, 1e-8, 1e-45, 1e10, 3e38, -3e38, math.inf, -math.inf, math.nan]
WORDS = ["", ".", "a/b", "x\0y", "é", "%s{0}", "data.txt", "net.prototxt", "weights.caffemodel", "x" * 300]
WORDS += ["constant", "gaussian", "uniform", "xavier", "msra", "bilinear", "positive_unitball", "1 2 nan", "p: 2"]
WORDS += ["fixed", "step", "exp", "inv", "multistep", "poly", "sigmoid", "L1", "L2", "Adam", "RMSProp", "AdaDelta"]
SHAPES = [(), (0,), (1,), (2,), (0, 3), (3, 0), (1, 1, 1, 1), (2, 1, 1, 1, 2), (1,) * 32]
TYPES = ["<f2", ">f4", "<f8", "i1", ">u8", "?", "c8", "S3", "f16", [("a", "f4")]]


def in_bytes(random, content):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at = random.randrange(random.choice([len(content), min(len(content), 128)]) + 1)
        length, other = random.choice([1, 1, 2, 4, 8, 40]), random.randrange(len(content) + 1)
        match random.randrange(8):
            case 0 | 1:
                content[at : at + 1] = [byte ^ 1 << random.randrange(8) for byte in content[at : at + 1]]
            case 2:
                content[at : at + length] = random.randbytes(length)
            case 3:
                content[at : at + length] = random.choice([b"\0", b"\xff", b"\x7f", b"\x80", b"9"]) * length
            case 4:
                content[at : at + length] = content[other : other + length]
            case 5:
                content[at:at] = content[other : other + length]
            case 6:
                del content[at : at + length]
            case 7:
                del content[at:]
    return bytes(content)


def in_words(random, content):
    words = re.split(rb"(\s+)", content)
    at = random.randrange(len(words))
    words[at] = random.choice([str(random.choice(x)).encode() for x in (WHOLES, REALS, WORDS)] + [random.choice(words)])
    return b"".join(words)


def in_sizes(random, content):
    """One number changes wherever it stands, so that shapes which have to agree mostly still do."""
    old = random.choice(re.findall(rb"(?<=[ [])\d+(?![\w.])", content) or [b"1"])
    new = random.choice([0, 0, 1, 2, 17, int(old) + 1, random.choice(WHOLES)])
    return re.sub(rb"(?<=[ [])%s(?![\w.])" % old, b"%d" % new, content)


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if hasattr(value, "append") else [value]:
                yield from _messages(inner)


def _texts(messages):
    for message in messages:
        for field, value in message.ListFields():
            if field.type == Field.TYPE_STRING:
                yield from value if hasattr(value, "append") else [value]


def _scalar(random, field, old, messages):
    if field.name == "type" and field.containing_type.name == "LayerParameter":
        return random.choice(caffepy.layer_type_list())
    match field.cpp_type:
        case Field.CPPTYPE_STRING if field.type == Field.TYPE_BYTES:
            return in_bytes(random, old or b"")
        case Field.CPPTYPE_STRING:
            return random.choice(random.choice([WORDS, ["x", *_texts(messages)]]))
        case Field.CPPTYPE_BOOL:
            return not old
        case Field.CPPTYPE_ENUM:
            return random.choice(field.enum_type.values).number
        case Field.CPPTYPE_FLOAT | Field.CPPTYPE_DOUBLE:
            return random.choice(REALS)
    return random.choice(WHOLES) if random.random() < 0.7 else (old or 0) + random.choice([-1, 1])


def _change_field(random, message, messages):
    present = [field for field, _ in message.ListFields()]
    field = random.choice(present if present and random.random() < 0.6 else message.DESCRIPTOR.fields)
    value, choice = getattr(message, field.name), random.random()
    if not hasattr(value, "append"):
        if choice < 0.15 and field in present:
            message.ClearField(field.name)
        elif field.message_type:
            _change_field(random, value, messages)
        else:
            setattr(message, field.name, _scalar(random, field, value, messages))
        return
    at = random.randrange(len(value) or 1)
    if value and choice < 0.2:
        del value[at]
    elif value and choice < 0.4:
        value.insert(at, random.choice(value))
    elif field.message_type:
        _change_field(random, value[at] if value else value.add(), messages)
    elif value:
        value[at] = _scalar(random, field, value[at], messages)
    else:
        value.append(_scalar(random, field, None, messages))


def _in_message(random, message):
    before, changes = message.SerializePartialToString(), random.choice([1, 1, 1, 2, 3])
    while changes > 0 or message.SerializePartialToString() == before:
        messages = list(_messages(message))
        # The blocks of options are where the numbers are.
        weights = [0.3 if x.DESCRIPTOR.name.endswith(("LayerParameter", "NetParameter")) else 1 for x in messages]
        try:
            _change_field(random, random.choices(messages, weights)[0], messages)
            changes -= 1
        except (ValueError, IndexError):  # The field cannot hold that number, or the message has no fields.
            pass
    return message


@cache
def _parsed(kind, content):
    message = kind()
    Prototxt(content.decode(errors="replace"), "", message)
    return message.SerializePartialToString()


def in_prototxt(kind, random, content):
    try:
        message = kind.FromString(_parsed(kind, content))
    except caffepy.Error:  # Some of our files are wrong on purpose.
        return in_words(random, content)
    return text_format.MessageToBytes(_in_message(random, message))


def in_binary(kind, random, content):
    return _in_message(random, kind.FromString(content)).SerializePartialToString()


def _in_json(random, item):
    if isinstance(item, dict | list) and item and random.random() < 0.9:
        key = random.choice(list(item) if isinstance(item, dict) else range(len(item)))
        if random.random() < 0.1:
            del item[key]
        else:
            item[key] = _in_json(random, item[key])
        return item
    if isinstance(item, str) and item.startswith("{"):
        return json.dumps(_in_json(random, json.loads(item)))
    return random.choice(random.choice([WHOLES, WHOLES, REALS, WORDS, [None, True, [], {}, [[1]], "F16", "float64"]]))


def _in_array(random, array):
    match random.randrange(4):
        case 0:
            return np.ones(random.choice(SHAPES), np.float32)
        case 1:
            return np.ones(array.shape, random.choice(TYPES))
        case 2:
            return array.T if random.random() < 0.5 else np.atleast_1d(array)[1:]
    changed = np.array(array, np.float64) if array.dtype.kind in "fiu" else np.zeros(array.shape)
    changed.flat[random.randrange(changed.size or 1) :] = random.choice(REALS + WHOLES)
    return changed.astype(array.dtype) if random.random() < 0.5 else changed


def _other_key(random, key):
    return random.choice([f"{key}.diff", f"{key}0", f"{key}/0", key.rpartition("/")[0] or "x", f"x{key}"])


def in_npz(random, content):
    arrays = dict(np.load(io.BytesIO(content)))
    key = random.choice(list(arrays))
    array = arrays.pop(key)
    if key == NOTE and random.random() < 0.8:
        arrays[key] = np.frombuffer(_in_json(random, array.tobytes().decode()).encode(), np.uint8)
    elif (choice := random.random()) < 0.9:
        arrays[_other_key(random, key) if choice < 0.2 else key] = _in_array(random, array)
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            np.save(member := io.BytesIO(), array)
            damaged = name == key and random.random() < 0.3  # Behind a good checksum.
            archive.writestr(f"{name}.npy", in_bytes(random, member.getvalue()) if damaged else member.getvalue())
    return result.getvalue()


def in_safetensors(random, content):
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(_in_json(random, json.loads(content[8:end]))).encode()
    return len(header).to_bytes(8, "little") + header + content[end:]


def in_hdf5(random, content):
    with h5py.File(result := io.BytesIO(content), "r+") as file:
        keys = []
        file.visit(keys.append)
        key, choice = random.choice(keys), random.random()
        array = np.asarray(file[key][()]) if isinstance(file[key], h5py.Dataset) else np.ones(2)
        if choice < 0.15:
            note = file.attrs.get(NOTE)
            file.attrs[NOTE] = _in_json(random, note) if note and choice < 0.12 else _in_array(random, np.ones(2))
        else:
            del file[key]
        odd = [h5py.SoftLink(f"/{key}"), h5py.SoftLink("/"), h5py.ExternalLink("other.h5", "/"), h5py.Empty("f4")]
        if 0.15 <= choice < 0.4:
            file[key] = random.choice([*odd, np.dtype("f4"), "text", file["/"]])
        elif 0.4 <= choice < 0.9 and (key := _other_key(random, key) if choice < 0.5 else key) not in file:
            file[key] = _in_array(random, array)
    return result.getvalue()
