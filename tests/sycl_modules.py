"""The SYCL modules in dpnp's wheel, which is fetched when it is first needed and never committed."""

import random
import struct
import subprocess
import sys
import zipfile
from functools import cache

from platformdirs import user_cache_path

VERSION, SAMPLE = "0.20.0", 500
_BUNDLE, _TABLE = b"__CLANG_OFFLOAD_BUNDLE__sycl-spir64", b".tgtimg"


def _sections(elf):
    """By name: the address, and the contents."""
    (start,), (count, names) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<2H", elf, 60)
    headers = [struct.unpack_from("<I12x3Q", elf, start + 64 * n) for n in range(count)]
    strings = elf[headers[names][2] :][: headers[names][3]]
    return {
        strings[name:].partition(b"\0")[0]: (address, elf[offset : offset + size])
        for name, address, offset, size in headers
    }


def _modules_of(elf):
    sections = _sections(elf)
    if _TABLE not in sections:
        return
    (table_start, table), (bundle_start, bundle) = sections[_TABLE], sections[_BUNDLE]
    relocated = {at: to for at, _, to in struct.iter_unpack("<3Q", sections[b".rela.dyn"][1])}
    for number, (address, size) in enumerate(struct.iter_unpack("<2Q", table)):
        start = (address or relocated[table_start + 16 * number]) - bundle_start
        yield bundle[start : start + size]


@cache
def sample():
    folder = user_cache_path("spirkit-ci") / f"dpnp-{VERSION}"
    if not any(folder.glob("*.whl")):
        fetch = ["download", "--quiet", "--no-deps", "--dest", folder, f"dpnp=={VERSION}"]
        subprocess.run([sys.executable, "-m", "pip", *fetch], check=True)
    with zipfile.ZipFile(min(folder.glob("*.whl"))) as wheel:
        libraries = sorted(name for name in wheel.namelist() if name.endswith(".so"))
        modules = [each for name in libraries for each in _modules_of(wheel.read(name))]
    return random.Random(0).sample(modules, SAMPLE)
