"""Facts about opcodes, as named sets. Code asks `op in traits.PURE`, and does not test a prefix.

A set is written as names, in which `*` stands for any text, or as classes of Khronos' grammar.
"""

from __future__ import annotations

from fnmatch import filter as matching

from spirkit.grammar.tables import INSTRUCTIONS

Opcodes = frozenset[str]


def _named(patterns: str) -> Opcodes:
    found: set[str] = set()
    for pattern in patterns.split():
        ops = matching(INSTRUCTIONS, pattern) if "*" in pattern else {pattern} & INSTRUCTIONS.keys()
        if not ops:
            raise LookupError(f"no instruction is called {pattern}")
        found.update(ops)
    return frozenset(found)


def _of_class(*classes: str) -> Opcodes:
    return frozenset(op for op, entry in INSTRUCTIONS.items() if entry.category in classes)


# Where an instruction comes from

EXTENDED = _named("*.*")
"""The functions of OpenCL.std and GLSL.std.450."""
TYPE_DECLARATIONS = _named("Type*")
CONSTANT_DECLARATIONS = _named("Constant* SpecConstant*")

# Control flow

TERMINATORS = _named(
    "Branch BranchConditional Switch Return ReturnValue Unreachable Kill TerminateInvocation "
    "IgnoreIntersectionKHR TerminateRayKHR EmitMeshTasksEXT"
)
CHOICES = _named("Phi Select")
"""The result is one of the operands."""
MARKERS = _named("SelectionMerge LoopMerge LifetimeStart LifetimeStop")
"""A kernel means the same without them."""

# Pointers

STEPPING_CHAINS = _named("PtrAccessChain InBoundsPtrAccessChain")
"""Their first index steps from the base to a neighbouring element."""
IN_BOUNDS_CHAINS = _named("InBoundsAccessChain InBoundsPtrAccessChain")
ACCESS_CHAINS = STEPPING_CHAINS | IN_BOUNDS_CHAINS | _named("AccessChain")
POINTER_CASTS = _named("Bitcast PtrCastToGeneric GenericCastToPtr GenericCastToPtrExplicit")
"""Applied to a pointer, they keep its address."""
ADDRESS_CONVERSIONS = _named("ConvertPtrToU ConvertUToPtr")
POINTER_COMPARISONS = _named("PtrEqual PtrNotEqual PtrDiff")

# Images

IMAGE_OPERATIONS = _of_class("Image")
IMAGE_QUERIES = _named("ImageQuery*")
IMAGE_READS = _named("ImageRead ImageFetch ImageSampleExplicitLod ImageGather")

# Memory

VECTOR_LOADS = _named("cl.vload*")
VECTOR_STORES = _named("cl.vstore*")
VECTOR_ACCESSES = VECTOR_LOADS | VECTOR_STORES
HALF_ACCESSES = _named("cl.v*_half*")
READS_MEMORY = _named("Load") | VECTOR_LOADS | IMAGE_READS
"""And do nothing else."""
COPIES = _named("CopyMemory CopyMemorySized")
STORES = _named("Store") | COPIES
"""They write through their first operand."""
RETURNS_THROUGH_POINTER = _named(
    "cl.fract cl.frexp cl.lgamma_r cl.modf cl.remquo cl.sincos glsl.Modf* glsl.Frexp*"
)
ATOMICS = _of_class("Atomic")
COMPARE_EXCHANGES = _named("AtomicCompareExchange*")
BARRIERS = _named("ControlBarrier MemoryBarrier")
CONVERGENT = _of_class("Group", "Non-Uniform") | _named("Group*Pipe* ControlBarrier*")
"""The work-items of a group or a sub-group have to reach them together."""

# Numbers

SIGNED_DIVISIONS = _named("SDiv SRem SMod")
INTEGER_DIVISIONS = SIGNED_DIVISIONS | _named("UDiv UMod")
SHIFTS = _named("Shift*")
SIGNED_ORDERINGS = _named("SLessThan* SGreaterThan*")
INTEGER_ORDERINGS = SIGNED_ORDERINGS | _named("ULessThan* UGreaterThan*")
FLOAT_ORDERINGS = _named("F*rdLessThan* F*rdGreaterThan*")
ORDERINGS = INTEGER_ORDERINGS | FLOAT_ORDERINGS
SATURATING_CONVERSIONS = _named("SatConvert*")
CONVERSIONS = _named("*Convert*")
CONVERSIONS_TO_FLOAT = _named("FConvert ConvertSToF ConvertUToF")
TRIGONOMETRY = _named(
    "cl.sin cl.cos cl.tan cl.half_sin cl.half_cos cl.half_tan "
    "cl.native_sin cl.native_cos cl.native_tan"
)
COMPOSITES = _of_class("Composite")
REDUCTIONS = _named("Dot Any All")
"""They combine the components of vectors into a scalar."""

_COMPUTATIONS = _of_class("Arithmetic", "Bit", "Conversion", "Relational_and_Logical")
_COMPUTATIONS |= (
    EXTENDED - VECTOR_ACCESSES - RETURNS_THROUGH_POINTER - _named("cl.printf cl.prefetch")
)

LANE_WISE = (
    _COMPUTATIONS
    - REDUCTIONS
    - _named(
        "*Times* *Cooperative* OuterProduct ?Dot* SUDot* cl.cross cl.*distance cl.*length cl.*normalize cl.shuffle* "
        "cl.select glsl.*"
    )
)
"""On vectors of one length, each lane gets what the instruction gives on scalars."""
PURE = (
    _COMPUTATIONS
    | COMPOSITES
    | ACCESS_CHAINS
    | POINTER_COMPARISONS
    | IMAGE_QUERIES
    | _named("Phi Variable SampledImage Image ImageTexelPointer")
)
"""The result depends on the operands alone, and nothing else happens."""
