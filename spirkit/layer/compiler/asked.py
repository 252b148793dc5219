"""What a question is about, and the files that its answer comes to rely on."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from spirkit.engine.inputs import contents_of
from spirkit.layer import wire
from spirkit.layer.compiler.policy import Policy
from spirkit.layer.messages import Contents, Listing, Stamp


@dataclass
class Asked:
    on: Policy
    binary: bytes
    attachments: Sequence[bytes] = ()
    is_lasting: bool = True
    # Ordered sets, since each entry is checked again in every run.
    stamps: dict[Stamp, None] = field(default_factory=dict)
    contents: dict[Contents, None] = field(default_factory=dict)
    listings: dict[Listing, None] = field(default_factory=dict)

    def rely_on_stamps(self, paths: Iterable[str | Path]) -> None:
        self.stamps |= dict.fromkeys(map(_stamp, paths))

    def rely_on_contents(self, paths: Iterable[Path]) -> None:
        for path in paths:
            data = contents_of(path)
            digest = b"" if data is None else wire.digest(data)
            self.contents[Contents(os.fsencode(path), digest)] = None

    def rely_on_installed_packages(self) -> None:
        """A folder's stamp would change with any file that a host writes there."""
        for folder in map(Path, sys.path):
            names = sorted(os.fsencode(each.name) for each in folder.glob("*-info"))
            listed = b"".join(each + b"/" for each in names)
            self.listings[Listing(os.fsencode(folder), b"-info", listed)] = None


def _stamp(path: str | Path) -> Stamp:
    with suppress(OSError):
        status = Path(path).stat()
        return Stamp(os.fsencode(path), status.st_ino, status.st_size, status.st_mtime_ns)
    return Stamp(os.fsencode(path), 0, 0, 0)
