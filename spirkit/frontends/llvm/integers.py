"""Spells out the integers of LLVM IR that its SPIR-V back end lacks, or does not wrap.

One of 128 bits becomes a vector of two halves. One of another width lies in 64 bits, whose upper
ones may be anything until an instruction looks at them.
"""

from __future__ import annotations

import re

from spirkit.frontends.llvm.lines import FLAGS, NAME, VALUE, Lines, Rule, rewritten

_PAIR = "<2 x i64>"
_ODD = r"i(?!(?:1|8|16|32)\b)([1-5]?\d|6[0-3])"
_UNUSUAL = re.compile(r'(?<![-\w$.%@"])i(?!(?:1|8|16|32|64)\b)\d+\b')
_OPERANDS = rf"({VALUE}), ({VALUE})"
_MUL_HI = "@_Z6mul_himm"


def spell_out_integers(text: str) -> str:
    text = rewritten(text, _IN_OTHER_TERMS)
    is_declared = _MUL_HI in text
    text = rewritten(_with_odd_widths_hidden(rewritten(text, _OF_ODD_WIDTHS)), _OF_128_BITS)
    text = re.sub(r"^(?:  |define |declare |[@%]).*\bi128\b.*", _as_pairs, text, flags=re.M)
    for line in re.findall(r"^  .*", text, re.M):
        if found := _UNUSUAL.search(line):
            raise RuntimeError(
                f"SPIR-V has no {found[0]}, and spirkit no stand-in for: {line.strip()}"
            )
    if _MUL_HI in text and not is_declared:
        text += f"\ndeclare spir_func i64 {_MUL_HI}(i64, i64)\n"
    return text


# In terms of other integers


def _checked(lines: Lines, sign: str, op: str, width: str, x: str, y: str) -> str:
    """An operation overflows where its result in twice the width does not fit."""
    bits, extend = int(width), "sext" if sign == "s" else "zext"
    wide = f"i{2 * bits}"
    x, y = (lines.resize(each, bits, 2 * bits, extend) for each in (x, y))
    exact = lines.op(op, x, y, wide)
    result = lines.resize(exact, 2 * bits, bits)
    overflows = lines.op("icmp ne", exact, lines.resize(result, bits, 2 * bits, extend), wide)
    half = lines.new(f"insertvalue {{ i{bits}, i1 }} poison, i{bits} {result}, 0")
    return f"insertvalue {{ i{bits}, i1 }} {half}, i1 {overflows}, 1"


def _from_truths(lines: Lines, count: str, truths: str) -> str:
    type, number = f"i{count}", "0"
    for lane in range(int(count)):
        truth = lines.new(f"extractelement <{count} x i1> {truths}, i32 {lane}")
        bit = lines.op("shl", lines.resize(truth, 1, int(count)), lane, type)
        number = lines.op("or", number, bit, type)
    return f"or {type} {number}, 0"


def _to_truths(lines: Lines, count: str, number: str) -> str:
    last = ""
    for lane in range(int(count)):
        truths = lines.new(last) if last else "zeroinitializer"
        truth = lines.resize(lines.op("lshr", number, lane, f"i{count}"), int(count), 1)
        last = f"insertelement <{count} x i1> {truths}, i1 {truth}, i32 {lane}"
    return last


_NUMBER = rf"i\d+ (?:noundef )?({VALUE})"
_IN_OTHER_TERMS: dict[str, Rule] = {
    rf"(?:tail )?call .* @llvm\.([su])(add|sub|mul)\.with\.overflow\.i(\d+)\({_NUMBER}, {_NUMBER}\)": _checked,
    rf"bitcast <(\d+) x i1> ({NAME}) to i\d+": _from_truths,
    rf"bitcast i(\d+) ({NAME}) to <\d+ x i1>": _to_truths,
}


# Odd widths


def _extended(lines: Lines, value: str, width: str, is_signed: bool) -> str:
    spare = 64 - int(width)
    return lines.op("ashr" if is_signed else "lshr", lines.op("shl", value, spare), spare)


def _odd_operation(lines: Lines, op: str, width: str, x: str, y: str) -> str:
    is_signed = op.startswith(("ashr", "sdiv", "srem", "icmp s"))
    if op not in ("add", "sub", "mul", "and", "or", "xor"):
        x = _extended(lines, x, width, is_signed)
        y = _extended(lines, y, width, is_signed and op != "ashr")
    return f"{op} i64 {x}, {y}"


def _from_odd(lines: Lines, op: str, width: str, value: str, type: str) -> str:
    whole = _extended(lines, value, width, op in ("sext", "sitofp"))
    if op.endswith("tofp") or type == "i128":
        return f"{op} i64 {whole} to {type}"
    if type in ("i1", "i8", "i16", "i32"):
        return f"trunc i64 {whole} to {type}"
    return f"or i64 {whole}, 0"


def _to_odd(lines: Lines, op: str, width: str, value: str, _: str) -> str:
    return f"or i64 {lines.resize(value, int(width), 64, 'sext' if op == 'sext' else 'zext')}, 0"


def _with_odd_widths_hidden(text: str) -> str:
    """Writes `i64` in the instructions that only pass a value on, and in switches."""

    def switch(match: re.Match[str]) -> str:
        lines = Lines()
        selector = _extended(lines, match[2], match[1], is_signed=True)  # As the cases are.
        return "\n".join([*lines, f"  switch i64 {selector}"])

    text = re.sub(rf"^  switch {_ODD} ({VALUE})", switch, text, flags=re.M)
    passing = rf"^(?:  {NAME} = (?:phi|select|freeze) |    i\d+ -?\d+, label ).*"
    return re.sub(
        passing, lambda line: re.sub(rf"(?<= ){_ODD}(?= )", "i64", line[0]), text, flags=re.M
    )


_BINARY = r"add|sub|mul|and|or|xor|shl|[la]shr|[su]div|[su]rem"
_OF_ODD_WIDTHS: dict[str, Rule] = {
    rf"({_BINARY}){FLAGS} {_ODD} {_OPERANDS}": _odd_operation,
    rf"icmp{FLAGS} (\w+) {_ODD} {_OPERANDS}": lambda lines, test, *rest: _odd_operation(
        lines, f"icmp {test}", *rest
    ),
    rf"([sz]ext|trunc|[su]itofp){FLAGS} {_ODD} ({VALUE}) to (\w+)": _from_odd,
    rf"([sz]ext|trunc){FLAGS} i(\d+) ({VALUE}) to {_ODD}": _to_odd,
}


# 128 bits


def _halves(lines: Lines, value: str) -> tuple[str, str]:
    if re.fullmatch(r"-?\d+", value):
        return str(int(value) % 2**64), str(int(value) % 2**128 >> 64)
    low, high = (lines.new(f"extractelement {_PAIR} {value}, i32 {lane}") for lane in (0, 1))
    return low, high


def _joined(lines: Lines, low: str, high: str) -> str:
    half = lines.new(f"insertelement {_PAIR} zeroinitializer, i64 {low}, i32 0")
    return f"insertelement {_PAIR} {half}, i64 {high}, i32 1"


def _wide_operation(lines: Lines, op: str, x: str, y: str) -> str:
    (low, high), (other_low, other_high) = _halves(lines, x), _halves(lines, y)
    if "sh" in op:
        return _shifted(lines, op, low, high, other_low)
    lower = lines.op(op, low, other_low)
    if op == "mul":
        across = lines.op("add", lines.op(op, low, other_high), lines.op(op, high, other_low))
        carried = lines.new(f"call spir_func i64 {_MUL_HI}(i64 {low}, i64 {other_low})")
        return _joined(lines, lower, lines.op("add", across, carried))
    upper = lines.op(op, high, other_high)
    if op in ("add", "sub"):
        carries = lines.op("icmp ult", *((lower, low) if op == "add" else (low, other_low)))
        upper = lines.op(op, upper, lines.resize(carries, 1, 64))
    return _joined(lines, lower, upper)


def _shifted(lines: Lines, op: str, low: str, high: str, by: str) -> str:
    """Bits leave one half for the other, which from 64 on takes its place."""
    giver, taker = (low, high) if op == "shl" else (high, low)
    forth, back = ("shl", "lshr") if op == "shl" else ("lshr", "shl")
    steps, is_far = lines.op("and", by, 63), lines.op("icmp ugt", by, 63)
    given = lines.op(back, lines.op(back, giver, 1), lines.op("sub", 63, steps))
    moved = lines.op(op, giver, steps)
    filling = lines.op(op, giver, 63) if op == "ashr" else 0
    taken = lines.select(is_far, moved, lines.op("or", lines.op(forth, taker, steps), given))
    left = lines.select(is_far, filling, moved)
    return _joined(lines, *((left, taken) if op == "shl" else (taken, left)))


def _compared(lines: Lines, test: str, x: str, y: str) -> str:
    (low, high), (other_low, other_high) = _halves(lines, x), _halves(lines, y)
    by_low = lines.op(f"icmp {test.replace('s', 'u')}", low, other_low)
    by_high = lines.op(f"icmp {test}", high, other_high)
    return f"select i1 {lines.op('icmp eq', high, other_high)}, i1 {by_low}, i1 {by_high}"


def _widened(lines: Lines, extension: str, width: str, value: str) -> str:
    low = lines.resize(value, int(width), 64, extension)
    return _joined(lines, low, lines.op("ashr", low, 63) if extension == "sext" else "0")


def _narrowed(lines: Lines, value: str, width: str) -> str:
    return f"or i{width} {lines.resize(_halves(lines, value)[0], 64, int(width))}, 0"


def _as_pairs(line: re.Match[str]) -> str:
    """Writes a pair for an `i128` in a line that only stores the value or passes it on."""
    if re.match(
        rf"  (?:{NAME} = )?(?:[su]div|[su]rem|\w+tofp|fpto\w+|switch|.*@llvm\.|.*atomic|cmpxchg)",
        line[0],
    ):
        return line[0]

    def pair(number: re.Match[str]) -> str:
        return "{}<i64 {}, i64 {}>".format(number[1], *_halves(Lines(), number[2]))

    before = r"\[ " if " = phi i128 " in line[0] else r"\bi128 (?:noundef )?"
    return re.sub(r'(?<![-\w$.%@"])i128\b', _PAIR, re.sub(rf"({before})(-?\d+)", pair, line[0]))


_OF_128_BITS: dict[str, Rule] = {
    rf"(add|sub|mul|and|or|xor|shl|[la]shr){FLAGS} i128 {_OPERANDS}": _wide_operation,
    rf"icmp{FLAGS} (\w+) i128 {_OPERANDS}": _compared,
    rf"([sz]ext){FLAGS} i(1|8|16|32|64) ({VALUE}) to i128": _widened,
    rf"trunc{FLAGS} i128 ({VALUE}) to i(1|8|16|32|64)": _narrowed,
}
