"""Makes whole modules from Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from spirkit.errors import VerifyError
from spirkit.grammar import Version
from spirkit.ir.builder import Builder
from spirkit.ir.requirements import declare_requirements
from spirkit.ir.types import Array, Int, Pointer, Struct, Type, void
from spirkit.ir.unit import EntryPoint, Unit
from spirkit.ir.values import Constant, Function, Instruction, Parameter, constant


class ModuleBuilder:
    """
    with module.kernel("double", data=pointer(f32)) as (b, data):
        i = b.global_id(0)
        data[i] = data[i] * 2
    """

    def __init__(
        self, version: Version = (1, 2), address_bits: int = 64, index_bits: int | None = None
    ) -> None:
        self.unit = Unit(
            version, f"Physical{address_bits}", index_type=Int(index_bits or address_bits)
        )

    @contextmanager
    def function(self, name: str, result: Type, /, **parameters: Type) -> Iterator[tuple[Any, ...]]:
        """Yields a builder, then each parameter. `builder.function` is what others call."""
        function = Function(result, [Parameter(t, n) for n, t in parameters.items()], name)
        b = Builder(self.unit, function)
        yield (b, *map(b, function.parameters))
        if not b.block.terminated:
            if result is not void and (b.block.predecessors or b.block is function.blocks[0]):
                raise VerifyError(f"function {name!r} ends without returning its {result}")
            b.do("Return" if result is void else "Unreachable")
        self.unit.functions.append(function)

    @contextmanager
    def kernel(self, name: str, /, **parameters: Type) -> Iterator[tuple[Any, ...]]:
        """A function that the host can launch. A struct parameter is a pointer to a copy."""
        if any(entry.name == name for entry in self.unit.entry_points):
            raise VerifyError(f"the module already has a kernel named {name!r}")
        passed = {
            key: Pointer("Function", type) if isinstance(type, Struct) else type
            for key, type in parameters.items()
        }
        with self.function(name, void, **passed) as (b, *arguments):
            for parameter in b.function.parameters:
                if isinstance(parameters[parameter.name], Struct):
                    parameter.decorations = (("FuncParamAttr", "ByVal"),)
            yield (b, *arguments)
        self.unit.entry_points.append(EntryPoint(name, b.function))

    def finish(self) -> Unit:
        """The finished module, for `spirkit.Module`."""
        declare_requirements(self.unit)
        return self.unit


def local_memory(type: Type, name: str = "") -> Instruction:
    """A variable that a work-group shares."""
    return Instruction("Variable", Pointer("Workgroup", type), ["Workgroup"], name)


def constant_table(element: Type, numbers: Sequence[Any], name: str = "") -> Instruction:
    """An array in constant memory."""
    parts = tuple(constant(element, number) for number in numbers)
    return _constant_memory(Constant(Array(element, len(parts)), parts), name)


def constant_variable(unit: Unit, contents: Constant) -> Instruction:
    """The unit's one variable in constant memory that has these contents."""
    return unit.tables.setdefault(contents, _constant_memory(contents, "table"))


def _constant_memory(contents: Constant, name: str) -> Instruction:
    storage = "UniformConstant"
    table = Instruction("Variable", Pointer(storage, contents.type), [storage, contents], name)
    table.decorations = (("Constant",),)
    return table
