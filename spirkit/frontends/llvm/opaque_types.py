"""Finds the images, samplers and events in LLVM IR from before clang 17.

There they are pointers, or for a sampler an `i32`, and LLVM now drops what a pointer points to.
Kernels' metadata and the names of built-in functions tell the types of some values, and those
spread to all that the values flow from or into.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from opaque_types import IMAGE_TYPES
from spirkit.frontends.declared import argument_lists
from spirkit.frontends.llvm.flow import RESULT, SAMPLER_INITIALIZER, Flow, Node
from spirkit.frontends.llvm.lines import SYMBOL
from spirkit.frontends.llvm.locations import unescaped
from spirkit.frontends.llvm.syntax import TYPE_NOTE
from spirkit.ir.llvm_names import ACCESS_SUFFIXES
from spirkit.ir.types import Opaque, image_type, opaque


class Found(NamedTuple):
    type: Opaque
    depth: int
    """How many pointers lead to the opaque value."""


class _Clue(NamedTuple):
    name: str
    access: str = ""
    """The access that is declared."""
    use: str = ""
    """The access that a call needs."""
    depth: int = 0


_SAMPLER, _EVENT = _Clue("sampler_t"), _Clue("event_t")
_BY_LETTERS = {"sampler": _SAMPLER, "event": _EVENT} | {
    name.removesuffix("_t").replace("_", "") + suffix[1:]: _Clue(name, access)
    for name in IMAGE_TYPES
    for access, suffix in [("", ""), *ACCESS_SUFFIXES.items()]
}
"""The spellings of a type differ in their underscores, and in whether they have its access."""
_DECLARED = re.compile(r"(?:(?:__)?(?:read|write)_\w+ |const |opencl\.)*(\w+)_t")
_MANGLED_IMAGE = re.compile(r"\d\d(ocl_image\dd(?:_?(?:array|buffer|msaa|depth))*(?:_r[ow]|_wo)?)")
_USES = {"read_image": "read_only", "write_image": "write_only"}


def opaque_values(flow: Flow) -> dict[Node, Found]:
    found: dict[Node, Found] = {}
    for depths, clues in _families(flow):
        type = _agreed(clues, next(iter(depths)))
        found |= {node: Found(type, depth) for node, depth in depths.items()}
    return found


def inlining_image_helpers(text: str) -> str:
    """Marks for inlining the calls of the functions that take an image."""
    flow = Flow(text)
    images = (depths for depths, clues in _families(flow) if clues[0].name in IMAGE_TYPES)
    helpers = {function for nodes in images for function, _ in nodes} & flow.starts.keys()

    def marked(call: re.Match[str]) -> str:
        return f"{call[1]} alwaysinline" if call[2] in helpers else call[0]

    return re.sub(rf"^(  .*\bcall .*?({SYMBOL})\(.*\))(?: #\d+)?", marked, text, flags=re.M)


def mangled_for(symbol: str, type: Opaque) -> str:
    """The overload that takes this type first, as clang now names it."""
    if (image := image_type(type)) is None:
        return symbol
    name = f"ocl_{image.name.removesuffix('_t')}{ACCESS_SUFFIXES[image.access]}"
    return _MANGLED_IMAGE.sub(f"{len(name)}{name}", symbol, count=1)


def _families(flow: Flow) -> Iterator[tuple[dict[Node, int], list[_Clue]]]:
    """The nodes that must have one type, each with its depth, and the clues to that type."""
    clues: dict[Node, list[_Clue]] = defaultdict(list)
    for node, clue in (*_of_kernels(flow), *_of_parameters(flow), *_of_calls(flow)):
        clues[node].append(clue)
    while clues:
        start = next(iter(clues))
        depths, waiting = {start: clues[start][0].depth}, [start]
        for node in waiting:
            for other, more in flow.links[node]:
                if other not in depths:
                    depths[other] = depths[node] + more
                    waiting.append(other)
        yield depths, [clue for node in depths for clue in clues.pop(node, ())]


def _agreed(clues: list[_Clue], node: Node) -> Opaque:
    """An image is `read_write` if its uses say so, which old compilers had no word for."""
    names, declared = {clue.name for clue in clues}, {clue.access for clue in clues} - {""}
    for choices in (names, declared):
        if len(choices) > 1:
            function = node[0].partition(" ")[0]
            raise RuntimeError(
                f"a value that {function} takes is {' and also '.join(sorted(choices))}"
            )
    accesses = declared | {clue.use for clue in clues if clue.use}
    first, *others = accesses or {"read_only"}
    return opaque(names.pop(), "read_write" if others else first)


def _spelled(name: str) -> _Clue | None:
    return _BY_LETTERS.get(name.replace("_", ""))


def _of_kernels(flow: Flow) -> Iterator[tuple[Node, _Clue]]:
    symbols = {unescaped(symbol[1:].strip('"')): symbol for symbol in flow.starts}
    for kernel, lists in argument_lists(flow.text).items():
        accesses = dict(enumerate(lists.get("kernel_arg_access_qual", ())))
        types = lists.get("kernel_arg_base_type") or lists.get("kernel_arg_type", [])
        for index, type in enumerate(types):
            if (name := _DECLARED.fullmatch(type)) and (clue := _spelled(name[1])):
                if clue.name in IMAGE_TYPES and accesses.get(index) in ACCESS_SUFFIXES:
                    clue = clue._replace(access=accesses[index])
                yield (symbols[kernel], index), clue


def _of_parameters(flow: Flow) -> Iterator[tuple[Node, _Clue]]:
    for place in flow.places:
        note = re.search(rf'{TYPE_NOTE}="(\w+)_t"', flow.text[place.type])
        if note and (clue := _spelled(note[1])):
            yield place.node, clue


def _of_calls(flow: Flow) -> Iterator[tuple[Node, _Clue]]:
    for call in flow.builtin_calls:
        symbol, callee = flow.text[call.symbol], call.callee
        if (image := _MANGLED_IMAGE.search(symbol)) and (clue := _spelled(image[1][4:])):
            use = next((access for word, access in _USES.items() if word in symbol), "")
            yield (callee, 0), clue._replace(use=use)
        if "ocl_sampler" in symbol:
            yield (callee, 1), _SAMPLER
        if symbol == SAMPLER_INITIALIZER:
            yield (callee, RESULT), _SAMPLER
        if "async_work_group" in symbol:
            yield (callee, call.argument_count - 1), _EVENT
            yield (callee, RESULT), _EVENT
        if "wait_group_events" in symbol:
            yield (callee, 1), _EVENT._replace(depth=1)
