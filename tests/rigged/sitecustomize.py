"""On the PYTHONPATH, it takes the clock out of trials, so that tests know who wins.

RIGGED names the entrants that are twice as fast as any before them: `wide` or `driver`. With
`crash`, the first wide build ends the process. With `soon`, a trial is due after a few launches.
With `costly` as well, no run can earn one, and with `later` it takes 20 ms in kernels.
With `small`, no sample may have over 1000 bytes.
RIGGED_LOG gets a line for each sample that a worker loads, with the earlier workers that still run.
"""

import os
import sys
from pathlib import Path

WORDS = os.environ.get("RIGGED", "").split()

RULES = {
    "soon": {"first_wait": 0.0, "least_launches": 4, "share": 1e9},
    "costly": {"usual_cost": 1e15},
    "later": {"first_wait": 0.02},
    "small": {"largest_sample": 1000},
}

for word in (each for each in WORDS if each in RULES):
    from spirkit.plan import tuning

    tuning.TRIALS = tuning.TRIALS._replace(**RULES[word])

if "spirkit.runtime.trials" in sys.orig_argv:
    from spirkit.engine.trials.standing import Default
    from spirkit.runtime.trials.measuring import Bench

    load, agrees, gains = Bench.load, Bench.agrees, Bench.gains

    def is_running(process):
        try:
            return bool(Path("/proc", process, "cmdline").read_bytes())
        except OSError:
            return False

    def logged(bench, sample, effects):
        path = Path(os.environ["RIGGED_LOG"])
        others = {line.split()[1] for line in path.read_text().splitlines()} - {str(os.getpid())}
        with path.open("a") as log:
            print(sample.kernel, os.getpid(), sum(map(is_running, others)), file=log)
        load(bench, sample, effects)

    def crashing(bench, entrant):
        if "crash" in WORDS and getattr(entrant, "rows", 1) == 4:
            os.kill(os.getpid(), 9)
        return agrees(bench, entrant)

    def rigged(bench, entrant, other):
        assert min(gains(bench, entrant, other)) > 0
        kind = "driver" if entrant is Default.DRIVERS else "wide" * (entrant.lanes > 1)
        wins = kind in WORDS and isinstance(other, Default)
        return (2, 2) if wins else (0.5, 0.5)

    Bench.load, Bench.agrees, Bench.gains = logged, crashing, rigged
