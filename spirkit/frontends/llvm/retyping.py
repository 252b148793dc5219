"""Gives the opaque values of old LLVM IR the target extension types that clang now gives them."""

from __future__ import annotations

import re

from opaque_types import SAMPLERS
from spirkit.frontends.llvm.flow import SAMPLER_INITIALIZER, Flow, Place
from spirkit.frontends.llvm.lines import DECLARATION, SYMBOL, Lines, listed
from spirkit.frontends.llvm.opaque_types import mangled_for, opaque_values
from spirkit.ir.llvm_names import target_type
from spirkit.ir.types import sampler

_SAMPLER = target_type(sampler)
_NEAREST = 0x10
_TYPE = re.compile(r"target\(.*?\)|<\d+ x \w+>|ptr addrspace\(\d+\)|\w+")
_CALL = re.compile(rf"^  .*\bcall .*?({_TYPE.pattern}) ({SYMBOL})\(", re.M)


def with_target_types(text: str) -> str:
    flow = Flow(text)
    found, edits = opaque_values(flow), _Edits(flow)
    for place in flow.places:
        if place.node in found and found[place.node].depth == place.depth:
            edits.replace(place.type, target_type(found[place.node].type))
            if place.value:
                edits.replace(place.value, edits.opaque_operand(place))
    retyped = {SAMPLER_INITIALIZER}
    for call in flow.builtin_calls:
        symbol = text[call.symbol]
        if first := found.get((call.callee, 0)):
            edits.replace(call.symbol, mangled_for(symbol, first.type))
            retyped.add(mangled_for(symbol, first.type))
        if any((call.callee, index) in found for index in range(call.argument_count)):
            retyped.add(symbol)
    return _declared_as_called(edits.applied(), retyped)


class _Edits:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.text = flow, flow.text
        self.replacements: dict[tuple[int, int], str] = {}
        self.samplers: dict[tuple[str, str], str] = {}
        """The sampler that has been made of each integer, by function and value."""

    def replace(self, span: slice, new: str) -> None:
        self.replacements[span.start, span.stop] = new

    def applied(self) -> str:
        parts, done = [], 0
        for (start, stop), new in sorted(self.replacements.items()):
            parts += [self.text[done:start], new]
            done = stop
        return "".join([*parts, self.text[done:]])

    def opaque_operand(self, place: Place) -> str:
        assert place.value
        value = self.text[place.value]
        key = place.function, value
        is_number = value.isdigit() or key in self.flow.computed
        if not is_number or not self.text.startswith("i32", place.type.start):
            return "zeroinitializer" if value == "null" else value
        if key not in self.samplers:
            self.samplers[key] = self._make_sampler(place.function, value)
        return self.samplers[key]

    def _make_sampler(self, function: str, value: str) -> str:
        """The sampler comes right after its integer, or first in the function, for a phi to use."""
        lines, definition = Lines(), self.flow.computed.get((function, value))
        literal = self._constant_loaded(self.text[definition]) if definition else value
        made = _literal(lines, literal) if literal else _chosen_by(lines, value)
        at = definition.stop + 1 if definition else self.flow.starts[function]
        before = self.replacements.get((at, at), "")
        self.replace(slice(at, at), before + "".join(f"{line}\n" for line in lines))
        return made

    def _constant_loaded(self, instruction: str) -> str | None:
        load = re.search(rf"= load i32, [^@%]+ ({SYMBOL})", instruction)
        variable = load and re.search(
            rf"^{re.escape(load[1])} = .*\bconstant i32 (\d+)", self.text, re.M
        )
        return variable[1] if variable else None


def _literal(lines: Lines, packed: object) -> str:
    return lines.new(f"call spir_func {_SAMPLER} {SAMPLER_INITIALIZER}(i32 {packed})")


def _chosen_by(lines: Lines, packed: str) -> str:
    """An optimiser turns a choice between `i32` samplers into arithmetic, or a table."""
    state = lines.op("and", packed, ~_NEAREST, "i32")  # A sampler may have no filter's flag.
    chosen = _literal(lines, SAMPLERS[0].packed)
    for each in SAMPLERS[1:]:
        is_it = lines.op("icmp eq", state, each.packed & ~_NEAREST, "i32")
        chosen = lines.select(is_it, _literal(lines, each.packed), chosen, _SAMPLER)
    return chosen


def _declared_as_called(text: str, symbols: set[str]) -> str:
    """One of SPIR's functions on images may have become one for each access."""
    declarations = {}
    for call in _CALL.finditer(text):
        if call[2] in symbols:
            types = (_TYPE.findall(text[each])[0] for each in listed(text, call.end()))
            declarations[call[2]] = f"declare spir_func {call[1]} {call[2]}({', '.join(types)})"
    others = DECLARATION.sub(lambda line: "" if line[1] in symbols else line[0], text)
    return "\n".join([others, *declarations.values()])
