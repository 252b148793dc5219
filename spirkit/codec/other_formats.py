"""Names what a user has given in place of a SPIR-V binary or of UTF-8 text."""

import re

from spirkit.errors import ReadError

_LOOKED_AT = 4096
_WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|([\t-~]\0){4}|(\0[\t-~]){4}")
_BY_THEIR_START = {
    rb"(?ms).*^(\xef\xbb\xbf)?\s*#\s*version \d": (
        "GLSL source: compile it with `glslang -V`, or put it in a %%glsl cell"
    ),
    rb"BC\xc0\xde|\xde\xc0\x17\x0b": "LLVM bitcode, which spirkit.load reads from a .bc file",
    rb"spirkit\0": "a program binary of spirkit's, which spirkit.Program takes as bytes",
    rb"\x7fELF|poclbin": "a driver's binary, which only that driver reads",
    rb"[^\0-\x08]+\Z": "text, which spirkit.load reads from a .cl, .spvasm or .ll file",
}


def refuse_wide_text(data: bytes, subject: str) -> None:
    if _WIDE_TEXT.match(data):
        raise ReadError(f"{subject} is not UTF-8 text, but UTF-16 or UTF-32: save it as UTF-8")


def refuse_other_formats(data: bytes) -> None:
    """For data that does not start as a SPIR-V binary does."""
    refuse_wide_text(data, "it")
    for pattern, what in _BY_THEIR_START.items():
        if re.match(pattern, data[:_LOOKED_AT]):
            raise ReadError(f"this is {what}")
