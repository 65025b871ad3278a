"""What `caffepy draw` reads from a file."""

from collections.abc import Callable
from pathlib import Path

from caffepy.blob import Shape
from caffepy.errors import Error, FormatError
from caffepy.formats import definitions, files, netfile, weightsfile
from caffepy.layers.context import Permissions
from caffepy.net import Net
from caffepy.schema import messages as pb
from caffepy.scripting.diagram import to_dot


def _shapes(file: netfile.NetFile, phase: int | None, note: Callable[[str], None]) -> dict[str, Shape]:
    """Only of a deploy net, which needs no data for them."""
    if any(not layer.bottom and layer.type not in ("Input", "Parameter") for layer in file.net.layer):
        return {}
    try:
        net = Net(
            file, pb.TEST if phase is None else phase, permissions=Permissions(run_python=False, write_files=False)
        )
        net.reshape()
    except Error as error:
        note(f"drawn without shapes: {error.message}")
        return {}
    return {name: blob.shape for name, blob in net.blobs.items()}


def file_to_dot(path: Path, rankdir: str, phase_name: str, note: Callable[[str], None]) -> str:
    """Of a prototxt, or of the definitions in a caffemodel. The phase is TRAIN, TEST or ALL."""
    phase = None if phase_name == "ALL" else pb.Phase.Value(phase_name)
    if files.is_text_file(path):
        file = netfile.read_net(path)
        return to_dot(file.net, rankdir, phase, shapes=_shapes(file, phase, note))
    layers = definitions.read(weightsfile.read(path).hollow())
    if not any(layer.bottom for layer in layers):
        raise FormatError(f"{path} does not say how its layers connect", help="draw the prototxt")
    return to_dot(pb.NetParameter(layer=layers), rankdir, phase)
