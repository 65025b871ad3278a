"""Calls a function on many seeds in a child process, so that a crash or a hang costs one seed."""

import faulthandler
import gc
import multiprocessing
import resource
import signal
import tempfile
import traceback
from typing import NamedTuple

_MOST_MEMORY = 3 * 2**30
_LONGEST_SILENCE = 300


class Outcome(NamedTuple):
    seed: int
    result: object
    fault: str
    """The traceback of an exception, a crash or a hang. Empty if the function returned."""


def _work(function, seeds, seconds, pipe, log):
    gc.freeze()  # Freeing the parent's garbage, such as an ONNX Runtime session, could wait for threads that are gone.
    used = int(next(line for line in open("/proc/self/status") if line.startswith("VmData")).split()[1]) * 1024  # noqa: SIM115
    resource.setrlimit(resource.RLIMIT_DATA, (used + _MOST_MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(log, all_threads=True)
    faulthandler.register(signal.SIGPROF, log, chain=True)
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, seconds)  # Processor time, so a busy machine does not matter.
        try:
            pipe.send(Outcome(seed, function(seed), ""))
        except BaseException:
            pipe.send(Outcome(seed, None, traceback.format_exc()))


def sweep(function, seeds, seconds=20):
    """Yields each seed's outcome."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(seeds):
        ours, theirs = context.Pipe(duplex=False)
        with tempfile.TemporaryFile("w+") as log, ours:
            child = context.Process(target=_work, args=(function, seeds[done:], seconds, theirs, log), daemon=True)
            child.start()
            theirs.close()
            try:
                while done < len(seeds) and ours.poll(_LONGEST_SILENCE):
                    yield ours.recv()
                    done += 1
            except EOFError:
                child.join()
            finally:
                child.kill()
                child.join()
            if done < len(seeds):
                log.seek(0)
                ending = signal.Signals(-child.exitcode).name if child.exitcode < 0 else f"status {child.exitcode}"
                yield Outcome(seeds[done], None, f"{log.read()}\nthe process ended with {ending}")
                done += 1


def assert_no_fault(function, seeds):
    """Returns the results."""
    outcomes = list(sweep(function, seeds))
    faults = [f"seed {outcome.seed}: {outcome.fault}" for outcome in outcomes if outcome.fault]
    assert not faults, "\n".join(faults)
    return [outcome.result for outcome in outcomes]
