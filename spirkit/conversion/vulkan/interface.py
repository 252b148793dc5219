"""The order of a shader's arguments: resources by set and binding, then push constants."""

from __future__ import annotations

from spirkit.errors import UnsupportedError
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.signature import by_value_parameter
from spirkit.ir.types import Array, Matrix, Struct, Type, is_bool, void
from spirkit.ir.unit import Unit, storage_of
from spirkit.ir.values import Instruction, Parameter

_MOST_DESCRIPTORS = 64


def _variables(unit: Unit, *storages: str) -> list[Instruction]:
    everything = dict.fromkeys([*unit.kernel.declared, *unit.global_variables()])
    return [variable for variable in everything if storage_of(variable.type) in storages]


def name_of(variable: Instruction) -> str:
    """A block without an instance name goes by its type's."""
    return variable.name or getattr(descriptor_type(variable), "name", "")


def descriptor_type(variable: Instruction) -> Type:
    """What a resource is, or each of an array of them."""
    (held,) = variable.type.children
    return held.element if isinstance(held, Array) else held


def count_of(variable: Instruction) -> int | None:
    (held,) = variable.type.children
    if not isinstance(held, Array):
        return 1
    return None if isinstance(held.element, Array) else held.count


def names_of(aliases: list[Instruction]) -> list[str]:
    """One for each descriptor of their binding."""
    name = name_of(aliases[0])
    if not any(isinstance(each.type.children[0], Array) for each in aliases):
        return [name]
    count = max(count_of(each) or 1 for each in aliases)
    return [name and f"{name}_{number}" for number in range(count)]


def resources(unit: Unit) -> list[list[Instruction]]:
    """For each binding, the variables that share it."""
    bindings: dict[tuple[int, int], list[Instruction]] = {}
    for variable in _variables(unit, "Uniform", "StorageBuffer", "UniformConstant"):
        binding, set = variable.decoration("Binding"), variable.decoration("DescriptorSet") or (0,)
        if binding is None or not 0 < (count_of(variable) or 0) <= _MOST_DESCRIPTORS:
            fault = (
                f"is an array of descriptors that has no fixed size of up to {_MOST_DESCRIPTORS}"
            )
            message = f"the resource {name_of(variable)!r} {fault if binding else 'has no Binding'}"
            raise UnsupportedError(message, variable.origin)
        aliases = bindings.setdefault((set[0], binding[0]), [])
        aliases.append(variable)
        if len(aliases) > 1 and "UniformConstant" in (storage_of(each.type) for each in aliases):
            raise UnsupportedError(
                f"{name_of(variable)!r} shares set {set[0]}, binding {binding[0]} with another resource",
                variable.origin,
            )
    return [bindings[key] for key in sorted(bindings)]


def initialize(pointer: Expr, value: Expr) -> None:
    """Store to what a shader may only read. The memory is about to become private."""
    pointer.builder.place(Instruction("Store", void, [pointer.value, value.value]))


def receive_push_constants(unit: Unit, b: Builder) -> None:
    """The block stays, as private memory that the arguments fill."""
    for variable in _variables(unit, "PushConstant"):
        block = variable.type.children[0]
        if not isinstance(block, Struct) or any(map(is_bool, block.members)):
            raise UnsupportedError("push constants have to be a struct of numbers", variable.origin)
        for index, member in enumerate(block.members):
            by_value = isinstance(member, Array | Matrix | Struct)
            parameter = (by_value_parameter if by_value else Parameter)(
                member, block.member_names.get(index, "")
            )
            b.function.parameters.append(parameter)
            initialize(
                b(variable).field(index), b(parameter).field(0).load() if by_value else b(parameter)
            )
