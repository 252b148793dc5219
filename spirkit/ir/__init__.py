"""The intermediate representation. These names are what modules and strategies are built with."""

from spirkit.ir.addressing import element_pointer, linear_index, load_packed, store_packed
from spirkit.ir.builder import Builder
from spirkit.ir.expr import Expr
from spirkit.ir.module_builder import ModuleBuilder, constant_table, local_memory
from spirkit.ir.shader_builder import ShaderBuilder
from spirkit.ir.types import (
    Array,
    Struct,
    Type,
    boolean,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    opaque,
    pointer,
    vector,
    void,
)

__all__ = [
    "Array",
    "Builder",
    "Expr",
    "ModuleBuilder",
    "ShaderBuilder",
    "Struct",
    "Type",
    "boolean",
    "constant_table",
    "element_pointer",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "linear_index",
    "load_packed",
    "local_memory",
    "opaque",
    "pointer",
    "store_packed",
    "vector",
    "void",
]
