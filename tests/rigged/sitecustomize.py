"""On the PYTHONPATH, it takes the clock out of trials, so that tests know who wins.

RIGGED names the entrants that are twice as fast as any before them: `wide` or `driver`. With
`crash`, the first wide build ends the process. With `soon`, a trial is due after a few launches.
RIGGED_LOG gets a line for each sample that a worker loads.
"""

import os
import sys
from pathlib import Path

WORDS = os.environ.get("RIGGED", "").split()

if "soon" in WORDS:
    from spirkit.plan import tuning

    tuning.TRIALS = tuning.TRIALS._replace(first_wait=0, least_launches=4, share=1e9)

if "spirkit.runtime.trials" in sys.orig_argv:
    from spirkit.engine.trials.standing import Default
    from spirkit.runtime.trials.measuring import Bench

    load, agrees, gains = Bench.load, Bench.agrees, Bench.gains

    def logged(bench, sample, effects):
        with Path(os.environ["RIGGED_LOG"]).open("a") as log:
            print(sample.kernel, os.getpid(), file=log)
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
