"""Serves one host on the socket that is its standard input, and ends with that host."""

import gc
import os
import select
import signal
import socket
import threading


def end_with_the_host(channel: socket.socket) -> None:
    """The process group holds whichever compiler is running too."""
    watcher = select.poll()
    watcher.register(channel, select.POLLRDHUP)
    watcher.poll()
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=end_with_the_host, args=[channel], daemon=True).start()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads would only take address space.
    gc.disable()  # Imports leave no garbage, and looking for it takes a fifth of their time.
    from spirkit.layer.compiler.serving import serve

    gc.freeze()
    gc.enable()
    serve(channel)


main()
