"""Python functions as kernels, from their syntax trees. docs/kernels.md describes the language."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from spirkit.codec.flatten import flatten
from spirkit.codec.listing import Listing
from spirkit.errors import BuildError
from spirkit.frontends.declared import with_declared_types
from spirkit.frontends.python.flow import Flow
from spirkit.frontends.python.kinds import BOOL, INT, Kind, declared
from spirkit.frontends.python.source import Definition
from spirkit.frontends.python.statements import Inliner
from spirkit.ir import ModuleBuilder
from spirkit.ir.types import Pointer, image_type
from spirkit.passes.cleanup import cleanup
from spirkit.passes.unroll import unroll_loops_with


def compile_kernel(
    function: Callable[..., Any], local_size: tuple[int, ...] | None, address_bits: int = 64
) -> Listing:
    definition = Definition(function)
    module = ModuleBuilder(address_bits=address_bits, index_bits=address_bits)
    kinds = _parameters(definition)
    # OpenCL has no bool arguments.
    types = {name: (INT if kind == BOOL else kind).type for name, kind in kinds.items()}
    with module.kernel(definition.name, **types) as (b, *parameters):
        arguments = {
            name: given != 0 if kind == BOOL else kind.tag(given)
            for (name, kind), given in zip(kinds.items(), parameters, strict=True)
        }
        Inliner(Flow(b))(function, arguments)
    if local_size:
        module.unit.kernel.modes["LocalSize"] = (*local_size, 1, 1)[:3]
    cleanup(module.unit)  # The driver would do this too, but people read the module.
    unroll_loops_with("ControlBarrier", module.unit, module.unit.kernel.function, largest=4000)
    spellings = map(_in_opencl_c, kinds.values())
    return with_declared_types(flatten(module.finish()), definition.name, spellings)


def _in_opencl_c(kind: Kind) -> str:
    if isinstance(kind.type, Pointer):
        return f"{Kind(kind.type.pointee, kind.unsigned)}*"
    return image.name if (image := image_type(kind.type)) else str(kind)


def _parameters(definition: Definition) -> dict[str, Kind]:
    arguments = definition.tree.args
    for other in (arguments.vararg, *arguments.kwonlyargs, arguments.kwarg, *arguments.defaults):
        if other:
            message = "a launch passes every argument by position, so a kernel has no defaults or *"
            raise definition.error(other, message)
    return {each.arg: _parameter(definition, each) for each in definition.parameters}


def _parameter(definition: Definition, parameter: ast.arg) -> Kind:
    with definition.at(parameter):
        if kind := declared(definition.annotation(parameter.arg)):
            return kind
        raise BuildError(
            f"the parameter `{parameter.arg}` needs a type as its annotation: int, float, or one of "
            "spirkit.lang, such as float4, Global[float], sampler_t or WriteOnly[image2d_t]"
        )
