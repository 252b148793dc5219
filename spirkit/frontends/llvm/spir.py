"""Brings the conventions of SPIR 1.2 and 2.0 up to those of today's clang, but for the opaque types."""

from __future__ import annotations

import re
from itertools import count

from spirkit.frontends.declared import argument_lists
from spirkit.frontends.llvm.atomics import with_explicit_atomics
from spirkit.frontends.llvm.lines import DECLARATION, SYMBOL, declared_once
from spirkit.ir.mangling import demangle
from spirkit.ir.work_items import RELAXED

_NODE = re.compile(r"^!(\d+) = (?:distinct )?!\{(.*)\}$", re.M)
_KERNELS = re.compile(r"^!opencl\.kernels = !\{(.*)\}$", re.M)
_MANGLED = re.compile(r"@(_Z\w+)(?=\()")
_OLD_QUALIFIERS = re.compile(r"P([rVK]+)(U3AS\d)")
_IMAGE_WITHOUT_ACCESS = re.compile(r"@_Z\w+ocl_image\dd(?:array|buffer|msaa|depth)*(?![a-z]*_[rw])")
_SIGNS_OF_AGE = re.compile(
    rf'{_KERNELS.pattern}|@_Z\w+{_OLD_QUALIFIERS.pattern}|!"[^"]*clang version [345]\.', re.M
)
_VARIABLES = {
    # Local memory has no initial value, whatever SPIR writes there.
    r"^(@.* addrspace\(3\) global .*) zeroinitializer": r"\1 undef",
    # A program's `const sampler_t` may lie in private memory, where nothing can be exported.
    rf"^({SYMBOL} = )((?:\w*unnamed_addr )?constant )": r"\1internal \2",
}
_UNREAD = {
    "pipes": r"^pipe$|ocl_pipe|ocl_reserveid|^@__\w+_pipe",
    "device-side enqueue": (
        r"ocl_queue|ocl_clkevent|^@__enqueue_kernel|^@spir_block_bind"
        r"|^@(_Z\d+)?(get_default_queue|create_user_event)v?$"
    ),
}
"""By feature, a pattern for the imports and the arguments' qualifiers that show it."""


def with_present_conventions(text: str) -> str:
    if not _SIGNS_OF_AGE.search(text):
        return text
    for pattern, replacement in _VARIABLES.items():
        text = re.sub(pattern, replacement, text, flags=re.M)
    # SPIR 2.0 numbers the memory orders from 0 to 4, and clang has skipped 1 since version 6.
    # A module does not say which it follows, and only `relaxed` is the same in both.
    text = with_explicit_atomics(text, kept_orders=[RELAXED])
    return declared_once(_MANGLED.sub(_present_symbol, _with_attached_metadata(text)))


def lacks_access(text: str) -> bool:
    """SPIR's image types have none, so one helper may serve images that are read and written."""
    return _IMAGE_WITHOUT_ACCESS.search(text) is not None


def refuse_unread_types(text: str) -> None:
    signs = DECLARATION.findall(text)
    for lists in argument_lists(text).values():
        signs += " ".join(lists.get("kernel_arg_type_qual", ())).split()
    for feature, pattern in _UNREAD.items():
        if any(re.search(pattern, sign) for sign in signs):
            raise RuntimeError(
                f"it uses {feature} in the form of SPIR 2.0, which spirkit does not read; "
                "compile the source with clang 17 or later"
            )


def _with_attached_metadata(text: str) -> str:
    """`!opencl.kernels` lists each kernel with its attributes. They now belong to the function."""
    if not (kernels := _KERNELS.search(text)):
        return text
    nodes = dict(_NODE.findall(text))
    numbers = count(len(re.findall(r"^!\d+ = ", text, re.M)))
    attachments: dict[str, dict[str, int]] = {}
    added = []
    for kernel in re.findall(r"\d+", kernels[1]):
        if function := re.search(SYMBOL, nodes[kernel]):
            attached = attachments.setdefault(function[0], {})
            for each in re.findall(r"!(\d+)", nodes[kernel][function.end() :]):
                if attribute := re.fullmatch(r'!"(\w+)"(?:, )?(.*)', nodes[each]):
                    attached[attribute[1]] = next(numbers)
                    added.append(f"!{attached[attribute[1]]} = !{{{attribute[2]}}}")

    def as_kernel(head: re.Match[str]) -> str:
        linkage, symbol, rest = head.groups()
        if symbol not in attachments:
            return head[0]
        tail = "".join(
            f" !{k} !{n}" for k, n in attachments[symbol].items() if f"!{k} " not in rest
        )
        return f"{linkage}spir_kernel void {symbol}{rest}{tail} {{"

    heads = rf"^(define (?:\w+ )*?)(?:spir_\w+ )?void ({SYMBOL})(\(.*) \{{$"
    return "\n".join([re.sub(heads, as_kernel, _KERNELS.sub("", text), flags=re.M), *added])


def _present_symbol(match: re.Match[str]) -> str:
    """SPIR puts `const` and `volatile` before the address space, and may take a scope for an int."""
    if demangle(match[1]) is None:
        return match[0]
    symbol = _OLD_QUALIFIERS.sub(r"P\2\1", match[0])
    return re.sub(r"(?<=group_barrierj)[ij]$", "12memory_scope", symbol)
