"""A module in a form that passes can change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spirkit.errors import VerifyError
from spirkit.grammar import Version
from spirkit.ir.types import Int, Pointer, Type, i32, i64
from spirkit.ir.values import Constant, Function, Instruction, Parameter


class Language(NamedTuple):
    """What OpSource says. Drivers decide by it which functions and launches a kernel can have."""

    name: str
    version: int

    @property
    def is_opencl_2(self) -> bool:
        """Whether it has what OpenCL C 2.0 brought, such as work-groups of uneven sizes."""
        return self.name != "OpenCL_C" or self.version >= OPENCL_C_2.version


OPENCL_C_2 = Language("OpenCL_C", 200000)


@dataclass(eq=False)
class EntryPoint:
    name: str
    function: Function
    model: str = "Kernel"
    modes: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """The operands of each execution mode."""
    declared: list[Instruction] = field(default_factory=list)
    """For a module's only shader, its global variables, which are arguments even if unused."""
    sized: tuple[int, ...] = ()
    """The arguments whose sizes in bytes are the function's last parameters."""
    hidden: int = 0
    """How many parameters the checks have added after even those."""
    is_shader: bool = False
    """Or was one. Its host counts on one size of sub-group for all shaders."""


@dataclass(eq=False)
class Unit:
    """Types, constants and global variables are not listed: a unit holds those that it uses."""

    version: Version = (1, 2)
    addressing: str = "Physical64"
    memory_model: str = "OpenCL"
    generator: int = 0
    capabilities: list[str] = field(default_factory=list)
    extensions: list[str] = field(default_factory=list)
    entry_points: list[EntryPoint] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    exported_variables: list[Instruction] = field(default_factory=list)
    defects: list[tuple[int | None, str]] = field(default_factory=list)
    """The harmless breaches of the specification that were made good, each with its origin."""
    helpers: dict[Any, Function] = field(default_factory=dict)
    """The functions that builders have outlined, by their keys."""
    index_type: Int = i64
    """What the addressing helpers compute in."""
    builtins: dict[str, Instruction] = field(default_factory=dict)
    tables: dict[Constant, Instruction] = field(default_factory=dict)
    language: Language | None = None
    """None unless the module comes from one of OpenCL's own languages."""
    source_lines: list[str] = field(default_factory=list)
    """In a unit that a front end builds, the file and line that each origin stands for."""
    provided: dict[str, tuple[str, int] | None] = field(default_factory=dict)
    """The imports that a vendor's device has. One with a set and a number is written as that
    extended instruction."""
    converts_halves: bool = False
    """Whether texels go to and from halves by instructions for that, and not by integers."""
    runs_models: bool = False
    """Whether a plugin's hardware calls are replaced by its software."""

    @property
    def size_type(self) -> Int:
        return i64 if self.addressing == "Physical64" else i32

    @property
    def kernel(self) -> EntryPoint:
        """The entry point of a unit that holds one kernel."""
        (only,) = self.entry_points
        return only

    @property
    def is_opencl_2(self) -> bool:
        return self.language is not None and self.language.is_opencl_2

    def instructions(self) -> Iterator[Instruction]:
        for function in self.functions:
            yield from function.instructions()

    def imports(self) -> dict[str, Function]:
        return {imported_symbol(each): each for each in self.functions if not each.blocks}

    def imported(self, symbol: str, result: Type, parameters: Iterable[Type]) -> Function:
        """Declares it, unless the unit has an import of that name."""
        if (function := self.imports().get(symbol)) is None:
            function = Function(result, map(Parameter, parameters), symbol)
            function.decorations = (("LinkageAttributes", symbol, "Import"),)
            self.functions.append(function)
        return function

    def absorb(self, others: list[Unit]) -> Unit:
        """Take over the kernels of units that share only built-in variables and imports."""
        for other in others:
            self.entry_points += other.entry_points
            self.provided |= other.provided
            imports = self.imports()
            for function in other.functions:
                if twin := not function.blocks and imports.get(imported_symbol(function)):
                    function.replace_uses(twin)
                else:
                    self.functions.append(function)
            for name, variable in other.builtins.items():
                variable.replace_uses(self.builtins.setdefault(name, variable))
        return self

    def builtin_variable(self, name: str, type: Type) -> Instruction:
        if name not in self.builtins:
            symbol = f"__spirv_BuiltIn{name}"
            variable = Instruction("Variable", Pointer("Input", type), ["Input"], symbol)
            variable.decorations = (("BuiltIn", name),)
            if self.memory_model == "OpenCL":
                variable.decorations += (("Constant",), ("LinkageAttributes", symbol, "Import"))
            self.builtins[name] = variable
        return self.builtins[name]

    def global_values(self, functions: list[Function] | None = None) -> list[Instruction]:
        """The global variables and address constants in use, each after those that it needs."""
        users = [i for function in functions or self.functions for i in function.instructions()]
        unplaced = {
            o: None
            for user in users
            for o in user.operands
            if o.__class__ is Instruction and not o.block
        }
        roots = [*filter(is_global, unplaced)]
        found: set[Instruction] = set()
        pending = [(root, False) for root in reversed(roots + self.exported_variables)]
        order = []
        while pending:
            value, ready = pending.pop()
            if ready:
                order.append(value)
            elif value not in found:
                found.add(value)
                pending += [(value, True), *((o, False) for o in value.operands if is_global(o))]
        return order

    def global_variables(self, functions: list[Function] | None = None) -> list[Instruction]:
        return [value for value in self.global_values(functions) if value.op == "Variable"]


def imported_symbol(declaration: Function) -> str:
    return str((declaration.decoration("LinkageAttributes") or ("",))[0])


def is_global(operand: Any) -> bool:
    if not isinstance(operand, Instruction) or operand.block is not None:
        return False
    return operand.op != "Variable" or storage_of(operand.type) != "Function"


def storage_of(type: Type) -> str | None:
    return type.storage if isinstance(type, Pointer) else None


def callees_first(*roots: Function) -> list[Function]:
    """The roots and every function that they reach, each after those that it calls."""
    finished: dict[Function, bool] = {}
    order = []
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        function, ready = pending.pop()
        if ready:
            finished[function] = True
            order.append(function)
        elif function not in finished:
            finished[function] = False
            pending += [(function, True), *((callee, False) for callee in function.callees)]
        elif not finished[function]:
            name = repr(function.name) if function.name else "a function"
            raise VerifyError(f"{name} calls itself, and OpenCL has no recursion")
    return order
