"""Serves one host on its standard input, which goes both ways, and ends with that host."""

import gc
import os
import select
import signal
import sys
import threading


def end_with_the_host(channel: int) -> None:
    """The process group holds whichever compiler is running too."""
    watcher = select.poll()
    watcher.register(channel, select.POLLRDHUP)
    watcher.poll()
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    channel = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform != "win32":  # There, the host has put this process into a job that ends it.
        threading.Thread(target=end_with_the_host, args=[channel], daemon=True).start()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads would only take address space.
    gc.disable()  # Imports leave no garbage, and looking for it takes a fifth of their time.
    from spirkit.layer.compiler.serving import serve

    gc.freeze()
    gc.enable()
    serve(os.fdopen(channel, "rb"), os.fdopen(os.dup(channel), "wb"))


main()
