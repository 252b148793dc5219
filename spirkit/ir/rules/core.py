"""The signatures of the core instructions: the result, then each operand that is a value."""

from __future__ import annotations

from collections.abc import Callable

from spirkit.ir import types as t
from spirkit.ir.rules import needs as n
from spirkit.ir.rules.needs import (
    ANY,
    BOOL,
    BOOLS,
    FLOATS,
    INT,
    INT32,
    INTS,
    POINTER,
    VOID,
    Need,
    R,
    same,
    same_lanes,
)

_ORDERINGS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")
_SCOPE = _SEMANTICS = INT32
_EVENT, _DEVICE_EVENT = (
    n.opaque("TypeEvent", "an event_t"),
    n.opaque("TypeDeviceEvent", "a clk_event_t"),
)
_PIPE, _RESERVATION = n.opaque("TypePipe", "a pipe"), n.opaque("TypeReserveId", "a reserve_id_t")
_QUEUE = n.opaque("TypeQueue", "a queue_t")
_NAMED_BARRIER = n.opaque("TypeNamedBarrier", "a named barrier")
_BALLOT = n.exactly(t.Vector(t.i32, 4))
_SPECIFIC = n.pointing_into("Workgroup", "CrossWorkgroup", "Function")
_GENERIC = n.pointing_into("Generic")
_CELL = Need(
    "a 32- or 64-bit integer or float", lambda type: type.lanes == 1 and type.bits in (32, 64)
)
_ATOMIC = n.pointing_into(
    "Function", "Workgroup", "CrossWorkgroup", "Generic", "Uniform", "StorageBuffer", "Image"
)
_ON_CELL = (
    _ATOMIC & Need("that holds the type of {}", lambda type, other: n.pointee(type) is other, (R,)),
    _SCOPE,
    _SEMANTICS,
)
_FLAG = (
    _ATOMIC & Need("that holds an int", lambda type: n.pointee(type) is t.i32),
    _SCOPE,
    _SEMANTICS,
)
_TO_EVENTS = Need(
    "a pointer to event_t", lambda type: getattr(n.pointee(type), "op", "") == "TypeEvent"
)


def _product(text: str, test: Callable[..., bool]) -> Need:
    return Need(text, test, (0, 1))


def _columns(matrix: t.Type) -> int:
    return getattr(matrix, "count", 0)


def _column(matrix: t.Type) -> t.Type:
    return getattr(matrix, "column", t.void)


def _each(prefixes: tuple[str, ...], names: tuple[str, ...], suffix: str = "") -> str:
    return " ".join(prefix + name + suffix for prefix in prefixes for name in names)


SIGNATURES: dict[str, tuple[Need, ...]] = {
    # Arithmetic and bits
    "SNegate Not BitReverse IAdd ISub IMul UDiv SDiv UMod SRem SMod BitwiseAnd BitwiseOr BitwiseXor": (
        INTS,
        same(R),
    ),
    "FNegate FAdd FSub FMul FDiv FRem FMod": (FLOATS, same(R)),
    "QuantizeToF16": (FLOATS & n.width(32), same(R)),
    "ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic": (
        INTS,
        same(R),
        INTS & same_lanes(R),
    ),
    "BitFieldInsert": (INTS, same(R), same(R), INT),
    "BitFieldSExtract BitFieldUExtract": (INTS, same(R), INT),
    "BitCount": (INTS & same_lanes(0), INTS),
    "IAddCarry ISubBorrow UMulExtended SMulExtended": (n.pair_of(0), INTS, same(0)),
    "VectorTimesScalar": (n.FLOAT_VECTOR, same(R), n.component_of(R)),
    "Dot": (n.component_of(0), n.FLOAT_VECTOR, same(0)),
    "SDot UDot SUDot": (INT, INTS, same(0)),
    "SDotAccSat UDotAccSat SUDotAccSat": (INT, INTS, same(0), same(R)),
    # Matrices
    "MatrixTimesScalar": (
        n.MATRIX,
        same(R),
        Need("of the component type of {}", lambda s, m: s is _column(m).scalar, (R,)),
    ),
    "MatrixTimesVector": (
        _product(
            "a column of {}, which has a column for each component of {}",
            lambda r, m, v: r is _column(m) and v is t.vector(r.scalar, _columns(m)),
        ),
        n.MATRIX,
        n.FLOAT_VECTOR,
    ),
    "VectorTimesMatrix": (
        _product(
            "a vector like {} with a component for each column of {}",
            lambda r, v, m: v is _column(m) and r is t.vector(v.scalar, _columns(m)),
        ),
        n.FLOAT_VECTOR,
        n.MATRIX,
    ),
    "MatrixTimesMatrix": (
        _product(
            "the product of {} and {}",
            lambda r, x, y: (
                r is t.Matrix(x.column, y.count) and y.column is t.vector(x.column.scalar, x.count)
            ),
        ),
        n.MATRIX,
    ),
    "OuterProduct": (
        _product(
            "a matrix with {} as columns, one for each component of {}",
            lambda r, x, y: r is t.Matrix(x, y.lanes) and x.scalar is y.scalar,
        ),
        n.FLOAT_VECTOR,
    ),
    "Transpose": (
        Need(
            "the transpose of {}",
            lambda r, m: r is t.Matrix(t.vector(m.column.scalar, m.count), m.column.lanes),
            (0,),
        ),
        n.MATRIX,
    ),
    # Conversions
    "ConvertFToU ConvertFToS": (INTS, FLOATS & same_lanes(R)),
    "ConvertSToF ConvertUToF": (FLOATS, INTS & same_lanes(R)),
    "UConvert SConvert SatConvertSToU SatConvertUToS": (INTS, INTS & same_lanes(R)),
    "FConvert": (FLOATS, FLOATS & same_lanes(R)),
    "ConvertPtrToU": (INT, POINTER),
    "ConvertUToPtr": (POINTER, INT),
    "PtrCastToGeneric": (_GENERIC & n.same_pointee(0), _SPECIFIC),
    "GenericCastToPtr GenericCastToPtrExplicit": (_SPECIFIC & n.same_pointee(0), _GENERIC),
    # Comparisons and logic
    "Any All": (
        BOOL,
        Need("a vector of booleans", lambda type: t.is_bool(type) and type.lanes > 1),
    ),
    "IsNan IsInf IsFinite IsNormal SignBitSet LessOrGreater Ordered Unordered": (
        BOOLS & same_lanes(0),
        FLOATS,
        same(0),
    ),
    _each(("FOrd", "FUnord"), ("Equal", "NotEqual", *_ORDERINGS)): (
        BOOLS & same_lanes(0),
        FLOATS,
        same(0),
    ),
    "IEqual INotEqual " + _each(("S", "U"), _ORDERINGS): (BOOLS & same_lanes(0), INTS, same(0)),
    "LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot": (BOOLS, same(R)),
    "Select": (
        ANY,
        Need(
            "a boolean, or one for each component of {}",
            lambda c, r: t.is_bool(c) and c.lanes in (1, r.lanes),
            (R,),
        ),
        same(R),
    ),
    # Composites; composites.py has the rest
    "VectorExtractDynamic": (n.component_of(0), n.VECTOR, INT),
    "VectorInsertDynamic": (n.VECTOR, same(R), n.component_of(R), INT),
    "VectorShuffle": (n.VECTOR, n.VECTOR & n.same_component(R)),
    "CopyObject FreezeKHR": (ANY, same(R)),
    "ExpectKHR": (n.PLAIN, same(R)),
    "AssumeTrueKHR": (VOID, BOOL),
    # Memory
    "Load": (n.pointed_to_by(0), POINTER, _SCOPE),
    "Store": (VOID, n.WRITABLE, n.pointed_to_by(0), _SCOPE),
    "CopyMemory": (VOID, n.WRITABLE, POINTER & n.same_pointee(0), _SCOPE),
    "CopyMemorySized": (VOID, n.WRITABLE, POINTER, INT),
    "Variable": (POINTER, n.pointed_to_by(R)),
    "AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain": (
        POINTER,
        POINTER,
        INT,
    ),
    "ArrayLength": (INT, POINTER),
    "GenericPtrMemSemantics": (INT32, _GENERIC),
    "PtrEqual PtrNotEqual": (BOOL, POINTER, same(0)),
    "PtrDiff": (INT, POINTER, same(0)),
    "LifetimeStart LifetimeStop": (VOID, n.pointing_into("Function")),
    "SizeOf": (INT32, POINTER),
    # Control flow; the verifier checks what needs the function
    "Branch Return ReturnValue Unreachable SelectionMerge LoopMerge": (VOID, ANY),
    "BranchConditional": (VOID, BOOL, ANY),
    "Switch": (VOID, INT, ANY),
    # Atomics and barriers
    "AtomicLoad AtomicExchange": (_CELL, *_ON_CELL, same(R)),
    "AtomicStore": (VOID, _ATOMIC, _SCOPE, _SEMANTICS, _CELL & n.pointed_to_by(0)),
    _each(
        ("Atomic",),
        (
            "IIncrement",
            "IDecrement",
            "IAdd",
            "ISub",
            "SMin",
            "UMin",
            "SMax",
            "UMax",
            "And",
            "Or",
            "Xor",
        ),
    ): (INT & n.width(32, 64), *_ON_CELL, same(R)),
    "AtomicCompareExchange AtomicCompareExchangeWeak": (
        INT & n.width(32, 64),
        *_ON_CELL,
        _SEMANTICS,
        same(R),
    ),
    "AtomicFAddEXT AtomicFMinEXT AtomicFMaxEXT": (n.FLOAT, *_ON_CELL, same(R)),
    "AtomicFlagTestAndSet": (BOOL, *_FLAG),
    "AtomicFlagClear": (VOID, *_FLAG),
    "ControlBarrier MemoryBarrier": (VOID, _SCOPE),
    # Groups
    "GroupAsyncCopy": (
        _EVENT,
        _SCOPE,
        n.pointing_into("Workgroup", "CrossWorkgroup"),
        n.pointing_into("Workgroup", "CrossWorkgroup") & n.same_pointee(1),
        INT,
        same(3),
        _EVENT,
    ),
    "GroupWaitEvents": (VOID, _SCOPE, INT32, _TO_EVENTS),
    "GroupAll GroupAny GroupNonUniformAll GroupNonUniformAny GroupNonUniformElect": (
        BOOL,
        _SCOPE,
        BOOL,
    ),
    "GroupBroadcast": (n.PLAIN, _SCOPE, same(R), INTS),
    _each(("Group", "GroupNonUniform"), ("IAdd", "UMin", "SMin", "UMax", "SMax")): (
        INTS,
        _SCOPE,
        same(R),
        INT,
    ),
    _each(("Group", "GroupNonUniform"), ("FAdd", "FMin", "FMax")): (FLOATS, _SCOPE, same(R), INT),
    _each(("GroupNonUniform",), ("IMul", "BitwiseAnd", "BitwiseOr", "BitwiseXor")): (
        INTS,
        _SCOPE,
        same(R),
        INT,
    ),
    "GroupIMulKHR GroupBitwiseAndKHR GroupBitwiseOrKHR GroupBitwiseXorKHR": (INTS, _SCOPE, same(R)),
    "GroupFMulKHR": (FLOATS, _SCOPE, same(R)),
    "GroupLogicalAndKHR GroupLogicalOrKHR GroupLogicalXorKHR": (BOOLS, _SCOPE, same(R)),
    "SubgroupShuffleINTEL SubgroupShuffleXorINTEL": (n.PLAIN, same(R), INT),
    "SubgroupShuffleUpINTEL SubgroupShuffleDownINTEL": (n.PLAIN, same(R), same(R), INT),
    "SubgroupBlockReadINTEL": (INTS, POINTER),
    "SubgroupBlockWriteINTEL": (VOID, POINTER, INTS),
    "GroupNonUniformFMul": (FLOATS, _SCOPE, same(R), INT),
    _each(("GroupNonUniformLogical",), ("And", "Or", "Xor")): (BOOLS, _SCOPE, same(R), INT),
    _each(
        ("GroupNonUniform",),
        (
            "Broadcast",
            "BroadcastFirst",
            "Shuffle",
            "ShuffleXor",
            "ShuffleUp",
            "ShuffleDown",
            "RotateKHR",
            "QuadBroadcast",
            "QuadSwap",
        ),
    ): (n.PLAIN, _SCOPE, same(R), INT),
    "GroupNonUniformAllEqual": (BOOL, _SCOPE, n.PLAIN),
    "GroupNonUniformBallot": (_BALLOT, _SCOPE, BOOL),
    "GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract": (BOOL, _SCOPE, _BALLOT, INT),
    _each(("GroupNonUniformBallot",), ("BitCount", "FindLSB", "FindMSB")): (INT, _SCOPE, _BALLOT),
    # Pipes and enqueueing from the device
    "ReadPipe WritePipe": (INT32, _PIPE, POINTER, INT32),
    "ReservedReadPipe ReservedWritePipe": (INT32, _PIPE, _RESERVATION, INT32, POINTER, INT32),
    "ReserveReadPipePackets ReserveWritePipePackets": (_RESERVATION, _PIPE, INT32),
    "CommitReadPipe CommitWritePipe": (VOID, _PIPE, _RESERVATION, INT32),
    "GroupReserveReadPipePackets GroupReserveWritePipePackets": (
        _RESERVATION,
        _SCOPE,
        _PIPE,
        INT32,
    ),
    "GroupCommitReadPipe GroupCommitWritePipe": (VOID, _SCOPE, _PIPE, _RESERVATION, INT32),
    "IsValidReserveId": (BOOL, _RESERVATION),
    "GetNumPipePackets GetMaxPipePackets": (INT32, _PIPE, INT32),
    "EnqueueMarker": (INT32, _QUEUE, INT32, POINTER),
    "EnqueueKernel": (INT32, _QUEUE, INT32, ANY, INT32, POINTER, POINTER, ANY, POINTER, INT),
    "GetKernelWorkGroupSize GetKernelPreferredWorkGroupSizeMultiple": (INT32, ANY, POINTER, INT32),
    "GetKernelNDrangeSubGroupCount GetKernelNDrangeMaxSubGroupSize": (
        INT32,
        ANY,
        ANY,
        POINTER,
        INT32,
    ),
    "BuildNDRange": (n.of_class("a struct", t.Struct), ANY, same(0)),
    "RetainEvent ReleaseEvent SetUserEventStatus": (VOID, _DEVICE_EVENT, INT32),
    "CreateUserEvent": (_DEVICE_EVENT,),
    "IsValidEvent": (BOOL, _DEVICE_EVENT),
    "CaptureEventProfilingInfo": (VOID, _DEVICE_EVENT, INT32, POINTER),
    "GetKernelMaxNumSubgroups": (INT32, ANY, POINTER, INT32),
    "GetKernelLocalSizeForSubgroupCount": (INT32, INT32, ANY, POINTER, INT32),
    "NamedBarrierInitialize": (_NAMED_BARRIER, INT32),
    "MemoryNamedBarrier": (VOID, _NAMED_BARRIER, INT32),
    "GetDefaultQueue": (_QUEUE,),
}
