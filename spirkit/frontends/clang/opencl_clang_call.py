"""The process that calls Intel's opencl-clang library, which may crash. It imports nothing of ours.

Its arguments are the library, and the OpenCL version and the two strings of options for `Compile`.
As a compiler does, it reads the source, and writes the result and the remarks.
"""

import ctypes
import os
import re
import sys

_SIZE, _CONTENTS, _LOG = 0, 1, 4
"""The places of three virtual functions in the table of the library's result."""
_SPURIOUS = re.compile(rb"^error: '[\w-]+' action ignored;.*\n", re.M)
"""The library reports this failure whenever it only preprocesses."""


def main(library: str, *strings: str) -> int:
    version, options, more = map(os.fsencode, strings)
    result, none = ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))(), ctypes.c_size_t(0)
    arguments = sys.stdin.buffer.read(), None, 0, None, None, none, options, more, version
    status = ctypes.CDLL(library).Compile(*arguments, ctypes.byref(result))
    if not result:
        sys.exit(f"error: invalid options: {strings[1]}")

    def ask(function: int) -> int:
        return int(ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)(result[0][function])(result))

    log = _SPURIOUS.sub(b"", ctypes.string_at(ask(_LOG)) if ask(_LOG) else b"")
    sys.stderr.buffer.write(log)
    sys.stdout.buffer.write(ctypes.string_at(ask(_CONTENTS), ask(_SIZE)))
    only_preprocesses = b'"-E"' in more  # The status then always says that it failed.
    has_failed = b"error: " in log if only_preprocesses else status != 0
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
