"""Answers an `engine.trials.worker.Worker` on its standard streams, and ends with its process."""

import os
import pickle
import select
import signal
import sys
import threading
import time
from typing import BinaryIO

from spirkit.engine.trials.worker import Failed
from spirkit.runtime.trials.measuring import Bench


def end_with_the_caller(calls: BinaryIO) -> None:
    if sys.platform == "win32":
        import _winapi

        caller = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(sys.argv[1]))
        _winapi.WaitForSingleObject(caller, _winapi.INFINITE)
    else:
        watcher = select.poll()
        watcher.register(calls, select.POLLHUP)
        watcher.poll()
    os._exit(1)


def main() -> None:
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A driver may print.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller's terminal sends it here too.
    threading.Thread(target=end_with_the_caller, args=[calls], daemon=True).start()
    bench, spent = Bench(), 0.0
    while True:
        name, arguments = pickle.load(calls)
        try:
            answer = getattr(bench, name)(*arguments)
        except Exception as error:
            answer = Failed(str(error).partition("\n")[0] or repr(error))
        del arguments
        before, spent = spent, time.process_time()
        pickle.dump((answer, spent - before), answers)
        answers.flush()


main()
