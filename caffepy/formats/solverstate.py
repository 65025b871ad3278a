"""The .solverstate file, as a binary SolverState or as HDF5. Caffe skips the part that is caffepy's own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from caffepy.errors import FormatError
from caffepy.formats import blobproto, files, wire
from caffepy.formats.blobproto import StoredBlob
from caffepy.formats.hdf5 import is_hdf5, open_content
from caffepy.schema import messages as pb

_HISTORY = 3
_RESUME = "caffepy_resume"
LARGER_FORMAT = "with `snapshot_format: HDF5` in the solver, snapshots may have any size"


class SolverState(NamedTuple):
    iteration: int
    learned_net: str
    history: Sequence[StoredBlob]
    steps_down: int
    resume: pb.ResumeState


def read(path: files.PathLike) -> SolverState:
    if files.size_of(path) and not is_hdf5(files.read(path, 8)):
        files.check_message_size(path, files.size_of(path), "read", LARGER_FORMAT)
    content = files.read(path)
    try:
        return _read_hdf5(content) if is_hdf5(content) else _read_binary(content)
    except (
        DecodeError,
        RuntimeError,
        OSError,
        KeyError,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
    ) as error:
        reason = error.message if isinstance(error, FormatError) else error
        raise FormatError(f"{path} is not a whole solver state: {reason}", help="a caffemodel goes with -w") from None


def _read_binary(content: memoryview) -> SolverState:
    history, rest = [], bytearray()
    for number, kind, payload in wire.fields(content):
        if number == _HISTORY and kind == wire.BYTES:
            history.append(blobproto.decode(payload))
        elif number in pb.SolverState.DESCRIPTOR.fields_by_number:
            rest += wire.field(number, kind, payload)
    state = pb.SolverState.FromString(bytes(rest))
    if not state.HasField("iter") or state.iter < 0:
        raise FormatError("it has no iteration")
    return SolverState(state.iter, str(state.learned_net), history, state.current_step, state.caffepy_resume)


def _read_hdf5(content: memoryview) -> SolverState:
    with open_content(content) as file:
        iteration, steps = (int(np.asarray(file[name]).item()) for name in ("iter", "current_step"))
        history = [StoredBlob(np.asarray(file[f"history/{at}"], np.float32)) for at in range(len(file["history"]))]
        learned_net = file["learned_net"][()].decode(errors="replace") if "learned_net" in file else ""
        resume = pb.ResumeState.FromString(file[_RESUME][()].tobytes() if _RESUME in file else b"")
    if not 0 <= iteration < 2**31 or not 0 <= steps < 2**31:
        raise FormatError("it has no iteration")
    return SolverState(iteration, learned_net, history, steps, resume)


def write(path: files.PathLike, state: SolverState, hdf5: bool) -> None:
    if hdf5:
        import h5py

        with files.write_atomically(path) as file, h5py.File(file, "w") as out:
            out["iter"], out["current_step"] = (np.array([x], np.int32) for x in (state.iteration, state.steps_down))
            out["learned_net"] = np.bytes_(state.learned_net.encode() + b"\0")
            out[_RESUME] = np.frombuffer(state.resume.SerializeToString(), np.uint8)
            history = out.create_group("history")
            for at, blob in enumerate(state.history):
                history[str(at)] = blob.data
        return
    head = pb.SolverState(
        iter=state.iteration, learned_net=state.learned_net, current_step=state.steps_down, caffepy_resume=state.resume
    )
    pieces = [
        head.SerializeToString(),
        *(x for blob in state.history for x in wire.nested(_HISTORY, *blobproto.encode(blob.data))),
    ]
    files.write_message(path, pieces, LARGER_FORMAT)
