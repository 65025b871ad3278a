"""What a pass would launch on an H100. Nothing is compiled or run."""

import pytest

from caffepy.backends.cuda import backend

_PROCESSORS = 132


class _Planned(Exception):
    pass


def _stop(device, program):
    raise _Planned(program)


def program(net, run):
    """The first that `run` asks for."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(_Planned) as planned:
        with net.engine.backend.device as device:
            backend.chooser(device)  # It names its file after the processors.
        patch.setattr(device, "processors", _PROCESSORS)
        patch.setattr(backend, "Executable", _stop)
        run()
    return planned.value.args[0]
