"""Makes Vulkan compute shaders from Python."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from spirkit.errors import VerifyError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.layout import layout
from spirkit.ir.module_builder import ModuleBuilder
from spirkit.ir.types import Array, Pointer, Struct, Type, void
from spirkit.ir.unit import EntryPoint, Unit
from spirkit.ir.values import Instruction


class ShaderBuilder:
    """For Vulkan 1.1. Mathematics is GLSL.std.450's: `b.op("glsl.Sqrt", f32, x)`.

    with shader.main(local_size=(64, 1, 1)) as b:
        data = b(shader.storage_buffer("data", f32))
        element_pointer(data, [b.global_id(0)]).store(shader.push_constant(b, "level"))
    """

    def __init__(self, index_bits: int = 32, **push_constants: Type) -> None:
        self._module = ModuleBuilder((1, 3), index_bits=index_bits)
        self.unit = self._module.unit
        self.unit.addressing, self.unit.memory_model = "Logical", "GLSL450"
        self._bindings = count()
        self._names = list(push_constants)
        self._constants = _block("PushConstant", "constants", push_constants)

    def storage_buffer(
        self, name: str, element: Type, binding: int | None = None, set: int = 0
    ) -> Instruction:
        """An array of scalars or vectors, as long as the buffer. Bindings count up by default."""
        buffer = _block(
            "StorageBuffer", name, {"elements": Array(_plain(element), None, layout(element).size)}
        )
        number = next(self._bindings) if binding is None else binding
        buffer.decorations = (("DescriptorSet", set), ("Binding", number))
        return buffer

    def push_constant(self, b: Builder, name: str) -> Expr:
        if name not in self._names:
            raise VerifyError(f"there is no push constant {name!r}; there are {self._names}")
        return b(self._constants).field(self._names.index(name)).load()

    @contextmanager
    def main(
        self, local_size: tuple[int, int, int] = (1, 1, 1), name: str = "main"
    ) -> Iterator[Builder]:
        with self._module.function(name, void) as (b,):
            yield b
        self.unit.entry_points.append(
            EntryPoint(name, b.function, "GLCompute", {"LocalSize": local_size})
        )

    def finish(self) -> Unit:
        return self._module.finish()


def _plain(type: Type) -> Type:
    if not type.bits:
        raise VerifyError(f"a shader's argument holds scalars or vectors of numbers, not {type}")
    return type


def _block(storage: str, name: str, members: dict[str, Type]) -> Instruction:
    """OpenCL's alignment of scalars and vectors is also std430's."""
    is_array = any(isinstance(type, Array) for type in members.values())
    offsets = (0,) if is_array else layout(Struct(tuple(map(_plain, members.values())))).offsets
    decorations = {index: (("Offset", offset),) for index, offset in enumerate(offsets)}
    block = Struct(
        tuple(members.values()), "", (("Block",),), dict(enumerate(members)), {**decorations}
    )
    return Instruction("Variable", Pointer(storage, block), [storage], name)
