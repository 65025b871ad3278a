"""Writing a changed net back as text, with the comments and the layout of all that has not changed."""

from collections import defaultdict

from google.protobuf import text_format
from google.protobuf.message import Message

from caffepy.formats.netfile import NetFile, parses_as
from caffepy.schema import messages as pb

_LAYER_FIELDS = ("layer", "layers", "input", "input_dim", "input_shape")


def printed(message: Message) -> str:
    return text_format.MessageToString(message, as_utf8=True)


def _spells(text: str, net: pb.NetParameter) -> bool:
    parsed = pb.NetParameter()
    return parses_as(text, parsed) and parsed == net


def net_text(file: NetFile) -> str:
    """Each layer takes the place of its origin. If that would change their order, all is printed afresh."""
    source = file.origins[0].source
    blocks = [block for block, name in source.statements.items() if name in _LAYER_FIELDS]
    texts: defaultdict[range, list[str]] = defaultdict(list)
    for spec, origin in zip(file.net.layer, file.origins, strict=True):
        alone, old = pb.NetParameter(layer=[spec]), source.text_of(origin.block)
        place = origin.block if source.statements.get(origin.block) in ("layer", "layers") else blocks[0]
        texts[place].append(old if _spells(old, alone) else printed(alone).rstrip())
    text = source.with_blocks({block: "\n".join(texts[block]) for block in blocks})
    return text if _spells(text, file.net) else printed(file.net)
