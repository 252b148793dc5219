"""Keeps what was compiled, lowered and built, from one process to the next. It only saves time.

An entry is one file: a checksum, then data such as a driver's binary, which could crash it if damaged.
pytools' persistent dictionary has neither that nor a bound on its size.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from spirkit.base.version import VERSION
from spirkit.engine.inputs import contents_of
from spirkit.errors import Error

_DEFAULT_MEGABYTES = 256
_SUFFIX = ".spirkit"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_written: dict[Path, int] = {}
"""For each folder, the bytes written since this process last evicted from it."""


def _folder() -> Path:
    return Path(os.environ.get("SPIRKIT_CACHE_DIR") or user_cache_path("spirkit"))


def capacity() -> int:
    """The most bytes that the cache may hold. Zero switches it off."""
    megabytes = os.environ.get("SPIRKIT_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise Error(f"SPIRKIT_CACHE_MB is a whole number, or 0 for no cache, not {megabytes!r}")
    return int(megabytes) << 20


def entry_for(*key: object) -> Path:
    return _folder() / (hashlib.sha256(repr(key).encode()).hexdigest() + _SUFFIX)


def own_files() -> list[str]:
    package = Path(__file__).parents[1]
    folders = (os.walk(each) for each in (package, package.with_name("opaque_types")))
    return [
        f"{folder}/{name}"
        for walk in folders
        for folder, _, names in walk
        for name in names
        if name.endswith(".py")
    ]


@cache
def own_code() -> tuple[str, int]:
    """For the key of what spirkit itself computed. In a clone, code changes within a version."""
    return VERSION, max((os.stat(each).st_mtime_ns for each in own_files()), default=0)  # noqa: PTH116


def recall(entry: Path) -> Any:
    """What `keep` was given, or None."""
    data = read(entry) if capacity() else None
    return pickle.loads(data) if data else None


def keep(entry: Path, value: object) -> None:
    if capacity():
        write(entry, pickle.dumps(value))


def _checksum(entry: Path, data: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + data).digest()


def read(entry: Path) -> bytes | None:
    stored = contents_of(entry) or b""
    with suppress(OSError):
        os.utime(entry)
    checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return data if checksum == _checksum(entry, data) else None


def write(entry: Path, data: bytes) -> None:
    """A reader sees the whole entry or none. What a killed writer leaves is evicted in its turn."""
    partial = entry.with_stem(secrets.token_hex())
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            partial.touch(mode=0o600)
            partial.write_bytes(_checksum(entry, data) + data)
            partial.replace(entry)
        finally:
            partial.unlink(missing_ok=True)
    make_room(len(data))


def make_room(size: int) -> None:
    """For so many new bytes. Looking at every entry takes long beside writing a small one."""
    folder = _folder()
    _written[folder] = _written.get(folder, capacity()) + size
    if _written[folder] > capacity() // 16:
        _written[folder] = 0
        with suppress(OSError):
            _evict(folder)


def _evict(folder: Path) -> None:
    """Empty files go, and then the least recently used. Other files in the folder are not ours."""
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    room = capacity()
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0 or not size:
            path.unlink(missing_ok=True)
