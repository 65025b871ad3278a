"""How every benchmark here times: runs take turns, and a figure is the best round's."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

MODELS = Path(__file__).parents[1] / "models" / "benchmarks"
CAFFEPY = [sys.executable, "-m", "caffepy"]
TOLERANCE = 1e-4


def free_the_peers():
    """A limit on OpenBLAS's threads would slow them. It has to go before a peer is loaded."""
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]


def median_ms(run, seconds):
    time.sleep(0.02)  # The last engine's threads stop spinning.
    laps, deadline = [], time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        laps.append(time.perf_counter() - start)
    return 1e3 * statistics.median(laps)


def race(runs, rounds, seconds):
    """Each run's time in ms, by name. One that takes longer than `seconds` runs once a round."""
    laps = [{name: median_ms(run, seconds) for name, run in runs.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in laps) for name in runs}


def output_of(*command, **variables):
    """Its stdout, and then its stderr."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        sys.exit(f"{command[:5]} failed:\n{done.stderr[-2000:]}")
    return done.stdout + done.stderr


def print_row(*cells):
    print(f"| {' | '.join(f'{x:.4g}' if isinstance(x, float) else str(x) for x in cells)} |", flush=True)


def print_heads(*heads):
    print_row(*heads)
    print(f"|---|{'--:|' * (len(heads) - 1)}")
