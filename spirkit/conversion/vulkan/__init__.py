"""Turns Vulkan compute shaders into OpenCL kernels."""

from __future__ import annotations

from dataclasses import replace

from spirkit.conversion.matrices import expand_matrices
from spirkit.conversion.target import Target
from spirkit.conversion.type_converter import TypeConverter
from spirkit.conversion.vulkan.buffers import Buffers
from spirkit.conversion.vulkan.execution import convert_execution
from spirkit.conversion.vulkan.images import Images
from spirkit.conversion.vulkan.interface import receive_push_constants, resources
from spirkit.errors import UnsupportedError
from spirkit.ir.builder import Builder
from spirkit.ir.types import Array, Matrix, Pointer, Struct, Type
from spirkit.ir.unit import EntryPoint, Unit, storage_of
from spirkit.ir.values import Constant, Instruction, Node, Undef
from spirkit.passes.cleanup import cleanup
from spirkit.passes.inline import inline
from spirkit.passes.promote import promote

RUNNABLE = ("Kernel", "GLCompute")
_NOW_PRIVATE = ("Private", "PushConstant", "Input")


def check_runnable(name: str, model: str) -> None:
    if model not in RUNNABLE:
        raise UnsupportedError(
            f"{name!r} is a {model} shader, and OpenCL runs only compute: Kernel or GLCompute"
        )


def convert_shader(unit: Unit, target: Target) -> None:
    """Makes a kernel of a unit's only shader, in which no GLSL.std.450 is left."""
    if unit.memory_model == "OpenCL" or not unit.entry_points:
        return
    entry, address_bits = unit.kernel, target.address_bits or 64
    check_runnable(entry.name, entry.model)
    if unit.addressing != "Logical":
        raise UnsupportedError(f"the shader's addressing model {unit.addressing} is not supported")
    unit.addressing, unit.memory_model, entry.model = f"Physical{address_bits}", "OpenCL", "Kernel"
    entry.is_shader = True
    unit.builtins.clear()
    expand_matrices(unit)
    cleanup(unit)
    inline(unit, lambda _: True)
    promote(unit, lambda type: not isinstance(type, Array | Struct))
    cleanup(unit)

    function = entry.function
    prologue = Builder(unit, function)
    buffers, images = Buffers(unit), Images(unit)
    for aliases in resources(unit):
        receiver = images if storage_of(aliases[0].type) == "UniformConstant" else buffers
        function.parameters += receiver.receive(aliases)
    variables = unit.global_variables()
    receive_push_constants(unit, prologue)
    convert_execution(unit, prologue, variables)
    prologue.jump(function.blocks[0])
    function.blocks.insert(0, function.blocks.pop(function.blocks.index(prologue.block)))
    images.convert()
    buffers.convert()
    cleanup(unit)
    _make_physical(unit, entry)


def _plain(type: Type) -> Type:
    """Explicit layouts have been spelled out by now, so the types need not carry them."""
    match type:
        case Matrix(part, count) | Array(part, count):
            return Array(part, count)
        case Struct() if type.decorations or type.member_decorations:
            return replace(type, decorations=(), member_decorations={})
        case Pointer(storage, pointee) if storage in _NOW_PRIVATE:
            return Pointer("Function", pointee)
    return type


def _make_physical(unit: Unit, entry: EntryPoint) -> None:
    function, builtins = entry.function, set(unit.builtins.values())
    variables = [variable for variable in unit.global_variables() if variable not in builtins]
    for variable in variables:
        variable.decorations = ()
        if storage_of(variable.type) in _NOW_PRIVATE:
            variable.set_operands(["Function", *variable.operands[1:]])
            function.variables.append(variable)
        elif storage_of(variable.type) != "Workgroup" or variable.operands[1:]:
            raise UnsupportedError(
                f"a shader's variable of type {variable.type} is not supported", variable.origin
            )

    converter = TypeConverter(adjust=_plain)
    nodes: list[Node] = [
        *dict.fromkeys([*variables, *function.instructions()]),
        *function.parameters,
    ]
    for node in nodes:
        node.type = converter.packed(node.type)
        if isinstance(node, Instruction):
            node.set_operands(
                [
                    converter.packed_constant(o) if isinstance(o, Constant | Undef) else o
                    for o in node.operands
                ]
            )
            if ("NoContraction",) in node.decorations:
                entry.modes["ContractionOff"] = ()
            node.undecorate("NoContraction", "NonWritable")
