"""A value together with its builder, so that Python's operators emit instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from spirkit.errors import VerifyError
from spirkit.ir.types import Pointer, Struct, Type, boolean, i32, is_bool, is_float, is_int
from spirkit.ir.values import Constant, Value

if TYPE_CHECKING:
    from spirkit.ir.builder import Builder

# The instruction for each operator on floats, signed integers, unsigned integers and booleans.
_OPERATORS: dict[str, tuple[str | None, ...]] = {
    "+": ("FAdd", "IAdd", "IAdd", None),
    "-": ("FSub", "ISub", "ISub", None),
    "*": ("FMul", "IMul", "IMul", None),
    "/": ("FDiv", None, None, None),
    "//": (None, "SDiv", "UDiv", None),
    "%": (None, "SRem", "UMod", None),
    "<<": (None, "ShiftLeftLogical", "ShiftLeftLogical", None),
    ">>": (None, "ShiftRightArithmetic", "ShiftRightLogical", None),
    "&": (None, "BitwiseAnd", "BitwiseAnd", "LogicalAnd"),
    "|": (None, "BitwiseOr", "BitwiseOr", "LogicalOr"),
    "^": (None, "BitwiseXor", "BitwiseXor", "LogicalNotEqual"),
    "==": ("FOrdEqual", "IEqual", "IEqual", "LogicalEqual"),
    "!=": ("FUnordNotEqual", "INotEqual", "INotEqual", "LogicalNotEqual"),
    "<": ("FOrdLessThan", "SLessThan", "ULessThan", None),
    "<=": ("FOrdLessThanEqual", "SLessThanEqual", "ULessThanEqual", None),
    ">": ("FOrdGreaterThan", "SGreaterThan", "UGreaterThan", None),
    ">=": ("FOrdGreaterThanEqual", "SGreaterThanEqual", "UGreaterThanEqual", None),
    "unary -": ("FNegate", "SNegate", "SNegate", None),
    "~": (None, "Not", "Not", "LogicalNot"),
}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def _operator(symbol: str, reflected: bool = False) -> Callable[[Expr, Any], Expr]:
    def method(self: Expr, other: Any) -> Expr:
        left, right = self.builder.unify(*((other, self) if reflected else (self, other)))
        if symbol in ("//", "%") and not left.is_unsigned:
            divide = _float_floor_division if is_float(left.type) else _floor_division
            return divide(symbol, left, right)
        return left.apply(symbol, right)

    return method


def _floor_division(symbol: str, left: Expr, right: Expr) -> Expr:
    """SPIR-V's division truncates; Python's and NumPy's rounds down."""
    divisor = right.known or 0
    if divisor.bit_count() == 1 and divisor.bit_length() < left.type.bits:
        return left & divisor - 1 if symbol == "%" else left >> divisor.bit_length() - 1
    remainder = left.apply("%", right)
    overshot = (remainder != 0) & ((remainder ^ right) < 0)
    if symbol == "%":
        return left.builder.select(overshot, remainder + right, remainder)
    return left.apply("//", right) - overshot.to(left.type)


def _float_floor_division(symbol: str, left: Expr, right: Expr) -> Expr:
    """From the exact remainder, so that 1 // 0.1 is 9 as in Python, although 1 / 0.1 is 10."""
    b = left.builder
    remainder = b.math("fmod", left, right)
    overshot = (remainder != 0) & ((remainder < 0) ^ (right < 0))
    if symbol == "%":
        return b.math("copysign", b.select(overshot, remainder + right, remainder), right)
    quotient = b.math("rint", (left - remainder) / right) - overshot.to(left.type)
    return b.select(right == 0, left / right, quotient)


class Expr:
    """Operators mean what they do on NumPy arrays, and a Python number takes the other's type.

    SPIR-V integers have no sign, so an expression carries one: it is signed unless it comes from
    `.unsigned`. On booleans, `&`, `|` and `~` are the logical operators.
    """

    __slots__ = ("builder", "is_unsigned", "value")
    __array_ufunc__ = None  # NumPy's scalars then defer to the reflected operators.

    def __init__(self, builder: Builder, value: Value, is_unsigned: bool = False) -> None:
        self.builder = builder
        self.value = value
        self.is_unsigned = is_unsigned

    @property
    def type(self) -> Type:
        return self.value.type

    @property
    def unsigned(self) -> Expr:
        return Expr(self.builder, self.value, True)

    @property
    def signed(self) -> Expr:
        return Expr(self.builder, self.value)

    @property
    def known(self) -> int | None:
        """The bits of a constant scalar; None for any other value."""
        value = self.value
        return value.data if isinstance(value, Constant) and isinstance(value.data, int) else None

    def apply(self, symbol: str, *others: Expr) -> Expr:
        """The single instruction behind an operator."""
        type = self.type
        fits = (
            is_float(type),
            is_int(type) and not self.is_unsigned,
            is_int(type),
            is_bool(type),
        )
        op = _OPERATORS[symbol][fits.index(True)] if any(fits) else None
        if op is None:
            raise VerifyError(f"the operator {symbol} does not apply to {type}")
        result = type.with_scalar(boolean) if symbol in _COMPARISONS else type
        return self._like(self.builder.op(op, result, self, *others))

    def _like(self, result: Expr) -> Expr:
        return Expr(self.builder, result.value, self.is_unsigned and is_int(result.type))

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")

    def __eq__(self, other: Any) -> Expr:  # type: ignore[override]
        return _operator("==")(self, other)

    def __ne__(self, other: Any) -> Expr:  # type: ignore[override]
        return _operator("!=")(self, other)

    def __neg__(self) -> Expr:
        return self.apply("unary -")

    def __invert__(self) -> Expr:
        return self.apply("~")

    def __bool__(self) -> NoReturn:
        raise VerifyError(
            "a kernel's value is not known while Python builds it: "
            "use the operators & | ~, or a builder's `select`, `either` or `if_`"
        )

    def to(self, type: Type, unsigned: bool | None = None) -> Expr:
        """Convert as a C cast does, lane by lane. `unsigned` is the sign of an integer result."""
        b, target = self.builder, self.type.with_scalar(type.scalar)
        unsigned = self.is_unsigned if unsigned is None else unsigned
        if is_bool(self.type):
            result = self if is_bool(target) else b.select(self, b.constant(target, 1), 0)
        elif is_bool(target):
            result = self != 0
        else:
            source, sign = "U" if self.is_unsigned else "S", "U" if unsigned else "S"
            op = {
                (False, False): f"{source}Convert",
                (False, True): f"Convert{source}ToF",
                (True, False): f"ConvertFTo{sign}",
                (True, True): "FConvert",
            }[is_float(self.type), is_float(target)]
            result = b.op(op, target, self)
        return Expr(b, result.value, unsigned and is_int(target))

    def bitcast(self, type: Type) -> Expr:
        return self._like(self.builder.op("Bitcast", type, self))

    def __getitem__(self, index: Any) -> Expr:
        """A part of a composite, or as in C the element that a pointer's index reaches."""
        if isinstance(self.type, Pointer):
            return self.at(index).load()
        if not isinstance(index, int):
            return self._like(
                self.builder.op("VectorExtractDynamic", self.type.scalar, self, index)
            )
        member = self.type.member(index) if index >= 0 else None
        if member is None:
            raise VerifyError(f"{self.type} has no part {index}")
        return self._like(self.builder.op("CompositeExtract", member, self, index))

    def __setitem__(self, index: Any, value: Any) -> None:
        self.at(index).store(value)

    def __iter__(self) -> Iterator[Expr]:
        """The lanes of a vector. A scalar has one."""
        lanes = self.type.lanes
        return iter([self[lane] for lane in range(lanes)] if lanes > 1 else [self])

    @property
    def pointer_type(self) -> Pointer:
        if not isinstance(self.type, Pointer):
            raise VerifyError(f"{self.type} is not a pointer")
        return self.type

    def at(self, index: Any) -> Expr:
        """The pointer `index` elements further on."""
        b = self.builder
        offset = b.coerce(index, b.unit.size_type) if isinstance(index, int) else index
        if offset.known == 0:
            return self
        return b.op("InBoundsPtrAccessChain", self.pointer_type, self, offset.to(b.unit.size_type))

    def field(self, *indices: Any) -> Expr:
        """The pointer to a member, element or lane of what this points to."""
        steps = [self.builder.constant(i32, i) if isinstance(i, int) else i for i in indices]
        part = self.pointer_type.pointee
        for step in steps:
            index = step.known if isinstance(part, Struct) else 0
            if index is None or (member := part.member(index)) is None:
                raise VerifyError(f"{part} has no such part")
            part = member
        return self.builder.op(
            "AccessChain", Pointer(self.pointer_type.storage, part), self, *steps
        )

    def pointing_to(self, pointee: Type) -> Expr:
        """The same address as a pointer to another type."""
        return self.bitcast(Pointer(self.pointer_type.storage, pointee))

    def load(self, alignment: int | None = None) -> Expr:
        return self.builder.op("Load", self.pointer_type.pointee, self, *_aligned(alignment))

    def store(self, value: Any, alignment: int | None = None) -> Expr:
        stored = self.builder.coerce(value, self.pointer_type.pointee)
        return self.builder.do("Store", self, stored, *_aligned(alignment))

    def __repr__(self) -> str:
        return f"<Expr {self.type}>"


def _aligned(alignment: int | None) -> tuple[Any, ...]:
    return () if alignment is None else (frozenset({"Aligned"}), alignment)
