"""The names that a `@spirkit.kernel` function uses: OpenCL C's types and built-in functions.

These are declarations, which editors read. `spirkit.frontends.python` gives them their meaning.
"""

import functools as _functools
import inspect as _inspect
import typing as _t
from builtins import abs as abs  # Python's own, so that `import *` shadows nothing.
from builtins import all as all
from builtins import any as any
from builtins import max as max
from builtins import min as min
from builtins import pow as pow

from spirkit.errors import Error as _Error

_T = _t.TypeVar("_T")
_Declaration = _t.TypeVar("_Declaration", bound=_t.Callable[..., _t.Any])

if _t.TYPE_CHECKING:
    _Value = _t.Any  # A type checker then allows every operator and swizzle.
else:
    _Value = object


def _builtin(declaration: _Declaration) -> _Declaration:
    @_functools.wraps(declaration)
    def on_the_host(*arguments: object, **keywords: object) -> _t.NoReturn:
        raise _Error(f"{declaration.__name__} can be called only in a @spirkit.kernel function")

    return _t.cast(_Declaration, on_the_host)


def _maths(name: str, parameters: str = "x") -> _t.Callable[..., _t.Any]:
    def declaration() -> None: ...

    kind = _inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = _inspect.Signature([_inspect.Parameter(each, kind) for each in parameters.split()])
    vars(declaration)["__signature__"] = signature
    declaration.__name__ = declaration.__qualname__ = name
    declaration.__doc__ = f"OpenCL C's `{name.removesuffix('_away')}`, on scalars and vectors."
    return _builtin(declaration)


# Numbers. Python's `bool`, `int` and `float` are OpenCL C's, so the last two have 32 bits.


class _Number(_Value):
    """Calling the type converts, as a cast does. Outside a kernel it makes a constant."""

    def __init__(self, *parts: _t.Any) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._parts))})"


class _Vector(_Number):
    """Made of one number for all lanes, or of numbers and vectors that add up to its length."""

    x: _t.Any
    y: _t.Any
    z: _t.Any
    w: _t.Any
    xy: _t.Any
    xyz: _t.Any
    lo: _t.Any
    hi: _t.Any
    even: _t.Any
    odd: _t.Any


class char(_Number): ...


class uchar(_Number): ...


class short(_Number): ...


class ushort(_Number): ...


class uint(_Number): ...


class long(_Number): ...


class ulong(_Number): ...


class half(_Number): ...


class double(_Number): ...


class char2(_Vector): ...


class char3(_Vector): ...


class char4(_Vector): ...


class char8(_Vector): ...


class char16(_Vector): ...


class uchar2(_Vector): ...


class uchar3(_Vector): ...


class uchar4(_Vector): ...


class uchar8(_Vector): ...


class uchar16(_Vector): ...


class short2(_Vector): ...


class short3(_Vector): ...


class short4(_Vector): ...


class short8(_Vector): ...


class short16(_Vector): ...


class ushort2(_Vector): ...


class ushort3(_Vector): ...


class ushort4(_Vector): ...


class ushort8(_Vector): ...


class ushort16(_Vector): ...


class int2(_Vector): ...


class int3(_Vector): ...


class int4(_Vector): ...


class int8(_Vector): ...


class int16(_Vector): ...


class uint2(_Vector): ...


class uint3(_Vector): ...


class uint4(_Vector): ...


class uint8(_Vector): ...


class uint16(_Vector): ...


class long2(_Vector): ...


class long3(_Vector): ...


class long4(_Vector): ...


class long8(_Vector): ...


class long16(_Vector): ...


class ulong2(_Vector): ...


class ulong3(_Vector): ...


class ulong4(_Vector): ...


class ulong8(_Vector): ...


class ulong16(_Vector): ...


class half2(_Vector): ...


class half3(_Vector): ...


class half4(_Vector): ...


class half8(_Vector): ...


class half16(_Vector): ...


class float2(_Vector): ...


class float3(_Vector): ...


class float4(_Vector): ...


class float8(_Vector): ...


class float16(_Vector): ...


class double2(_Vector): ...


class double3(_Vector): ...


class double4(_Vector): ...


class double8(_Vector): ...


class double16(_Vector): ...


# Pointers, images and samplers


class Global(_t.Generic[_T], _Value):
    """`Global[float]` is a pointer to global memory."""


class Constant(_t.Generic[_T], _Value):
    """`Constant[float]` is a pointer to constant memory."""


class Local(_t.Generic[_T], _Value):
    """`Local[float]` is a pointer to local memory. A launch passes a `cl.LocalMemory` for it."""


class _Opaque(_Value): ...


class sampler_t(_Opaque): ...


class image1d_t(_Opaque): ...


class image1d_buffer_t(_Opaque): ...


class image1d_array_t(_Opaque): ...


class image2d_t(_Opaque): ...


class image2d_array_t(_Opaque): ...


class image2d_depth_t(_Opaque): ...


class image2d_array_depth_t(_Opaque): ...


class image3d_t(_Opaque): ...


# An image with none of these is read-only.
ReadOnly = _t.Annotated[_T, "read_only"]
WriteOnly = _t.Annotated[_T, "write_only"]
ReadWrite = _t.Annotated[_T, "read_write"]


@_builtin
def local_array(type: _t.Any, shape: _t.Any) -> _t.Any:
    """An array that the work-group shares. Its contents start undefined."""


@_builtin
def private_array(type: _t.Any, shape: _t.Any) -> _t.Any:
    """An array of the work-item's own. It starts as zeros."""


@_builtin
def as_type(type: _t.Any, x: _t.Any) -> _t.Any:
    """The same bits as another type of the same size."""


@_builtin
def convert_sat(type: _t.Any, x: _t.Any) -> _t.Any:
    """`x` as an integer type, held within that type's range. NaN gives zero."""


# Work-items


@_builtin
def get_global_id(axis: int) -> int:
    """The work-item's index in the launch, along axis 0, 1 or 2."""


@_builtin
def get_global_size(axis: int) -> int:
    """How many work-items the launch has, along axis 0, 1 or 2."""


@_builtin
def get_global_offset(axis: int) -> int:
    """The launch's first index, along axis 0, 1 or 2."""


@_builtin
def get_local_id(axis: int) -> int:
    """The work-item's index in its work-group, along axis 0, 1 or 2."""


@_builtin
def get_local_size(axis: int) -> int:
    """How many work-items a work-group has, along axis 0, 1 or 2."""


@_builtin
def get_group_id(axis: int) -> int:
    """The work-group's index, along axis 0, 1 or 2."""


@_builtin
def get_num_groups(axis: int) -> int:
    """How many work-groups the launch has, along axis 0, 1 or 2."""


@_builtin
def get_work_dim() -> int:
    """How many axes the launch has."""


CLK_LOCAL_MEM_FENCE, CLK_GLOBAL_MEM_FENCE, CLK_IMAGE_MEM_FENCE = 1, 2, 4


@_builtin
def barrier(flags: int = CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE) -> None:
    """Wait for the whole work-group, all of which has to get here."""


@_builtin
def mem_fence(flags: int = CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE) -> None:
    """Finish this work-item's earlier loads and stores before its later ones."""


# Atomics. `element` is one of global or local memory, such as `counts[i]`. Each gives its old value.


@_builtin
def atomic_add(element: _t.Any, value: _t.Any) -> _t.Any:
    """Add `value`, atomically."""


@_builtin
def atomic_sub(element: _t.Any, value: _t.Any) -> _t.Any:
    """Subtract `value`, atomically."""


@_builtin
def atomic_min(element: _t.Any, value: _t.Any) -> _t.Any:
    """Keep the smaller, atomically."""


@_builtin
def atomic_max(element: _t.Any, value: _t.Any) -> _t.Any:
    """Keep the larger, atomically."""


@_builtin
def atomic_xchg(element: _t.Any, value: _t.Any) -> _t.Any:
    """Store `value`, atomically."""


@_builtin
def atomic_and(element: _t.Any, value: _t.Any) -> _t.Any:
    """Combine integers by bitwise and, atomically."""


@_builtin
def atomic_or(element: _t.Any, value: _t.Any) -> _t.Any:
    """Combine integers by bitwise or, atomically."""


@_builtin
def atomic_xor(element: _t.Any, value: _t.Any) -> _t.Any:
    """Combine integers by bitwise xor, atomically."""


@_builtin
def atomic_inc(element: _t.Any) -> _t.Any:
    """Add one, atomically."""


@_builtin
def atomic_dec(element: _t.Any) -> _t.Any:
    """Subtract one, atomically."""


@_builtin
def atomic_cmpxchg(element: _t.Any, expected: _t.Any, value: _t.Any) -> _t.Any:
    """Store `value` if the element holds the bits of `expected`, atomically."""


# Images. A coordinate or a colour is a vector or a tuple.


@_builtin
def read_imagef(image: _t.Any, *sampler_and_coordinate: _t.Any) -> float4:
    """`read_imagef(image, sampler, coordinate)`, or without the sampler the texel itself."""


@_builtin
def read_imagei(image: _t.Any, *sampler_and_coordinate: _t.Any) -> int4:
    """`read_imagei(image, sampler, coordinate)`, or without the sampler the texel itself."""


@_builtin
def read_imageui(image: _t.Any, *sampler_and_coordinate: _t.Any) -> uint4:
    """`read_imageui(image, sampler, coordinate)`, or without the sampler the texel itself."""


@_builtin
def write_imagef(image: _t.Any, coordinate: _t.Any, colour: _t.Any) -> None:
    """Write one texel of a float or normalized format."""


@_builtin
def write_imagei(image: _t.Any, coordinate: _t.Any, colour: _t.Any) -> None:
    """Write one texel of a signed integer format."""


@_builtin
def write_imageui(image: _t.Any, coordinate: _t.Any, colour: _t.Any) -> None:
    """Write one texel of an unsigned integer format."""


@_builtin
def get_image_width(image: _t.Any) -> int:
    """The width in texels."""


@_builtin
def get_image_height(image: _t.Any) -> int:
    """The height in texels."""


@_builtin
def get_image_depth(image: _t.Any) -> int:
    """The depth in texels."""


@_builtin
def get_image_array_size(image: _t.Any) -> int:
    """How many layers there are."""


@_builtin
def get_image_dim(image: _t.Any) -> _t.Any:
    """The width and the height as `int2`; for a 3D image, `int4` with the depth and a zero."""


@_builtin
def get_image_channel_order(image: _t.Any) -> int:
    """One of `cl.channel_order`."""


@_builtin
def get_image_channel_data_type(image: _t.Any) -> int:
    """One of `cl.channel_type`."""


# Maths on floats. An integer argument is converted.
acos = _maths("acos")
acosh = _maths("acosh")
acospi = _maths("acospi")
asin = _maths("asin")
asinh = _maths("asinh")
asinpi = _maths("asinpi")
atan = _maths("atan")
atan2 = _maths("atan2", "y x")
atan2pi = _maths("atan2pi", "y x")
atanh = _maths("atanh")
atanpi = _maths("atanpi")
cbrt = _maths("cbrt")
ceil = _maths("ceil")
copysign = _maths("copysign", "x y")
cos = _maths("cos")
cosh = _maths("cosh")
cospi = _maths("cospi")
degrees = _maths("degrees")
erf = _maths("erf")
erfc = _maths("erfc")
exp = _maths("exp")
exp10 = _maths("exp10")
exp2 = _maths("exp2")
expm1 = _maths("expm1")
fabs = _maths("fabs")
fdim = _maths("fdim", "x y")
floor = _maths("floor")
fma = _maths("fma", "a b c")
fmax = _maths("fmax", "x y")
fmin = _maths("fmin", "x y")
fmod = _maths("fmod", "x y")
fract = _maths("fract")
hypot = _maths("hypot", "x y")
ilogb = _maths("ilogb")
ldexp = _maths("ldexp", "x n")
lgamma = _maths("lgamma")
log = _maths("log")
log10 = _maths("log10")
log1p = _maths("log1p")
log2 = _maths("log2")
logb = _maths("logb")
mad = _maths("mad", "a b c")
maxmag = _maths("maxmag", "x y")
minmag = _maths("minmag", "x y")
mix = _maths("mix", "x y a")
native_cos = _maths("native_cos")
native_divide = _maths("native_divide", "x y")
native_exp = _maths("native_exp")
native_exp10 = _maths("native_exp10")
native_exp2 = _maths("native_exp2")
native_log = _maths("native_log")
native_log10 = _maths("native_log10")
native_log2 = _maths("native_log2")
native_powr = _maths("native_powr", "x y")
native_recip = _maths("native_recip")
native_rsqrt = _maths("native_rsqrt")
native_sin = _maths("native_sin")
native_sqrt = _maths("native_sqrt")
native_tan = _maths("native_tan")
nextafter = _maths("nextafter", "x y")
pown = _maths("pown", "x n")
powr = _maths("powr", "x y")
radians = _maths("radians")
remainder = _maths("remainder", "x y")
rint = _maths("rint")
rootn = _maths("rootn", "x n")
round_away = _maths("round_away")
rsqrt = _maths("rsqrt")
sign = _maths("sign")
sin = _maths("sin")
sinh = _maths("sinh")
sinpi = _maths("sinpi")
smoothstep = _maths("smoothstep", "low high x")
sqrt = _maths("sqrt")
step = _maths("step", "edge x")
tan = _maths("tan")
tanh = _maths("tanh")
tanpi = _maths("tanpi")
tgamma = _maths("tgamma")
trunc = _maths("trunc")

# These give a pair: (mantissa, exponent), (fraction, whole) and (sine, cosine).
frexp = _maths("frexp")
modf = _maths("modf")
sincos = _maths("sincos")

# Geometry
cross = _maths("cross", "x y")
distance = _maths("distance", "x y")
dot = _maths("dot", "x y")
fast_distance = _maths("fast_distance", "x y")
fast_length = _maths("fast_length")
fast_normalize = _maths("fast_normalize")
length = _maths("length")
normalize = _maths("normalize")

# Tests, which give a bool for each lane
isfinite = _maths("isfinite")
isinf = _maths("isinf")
isnan = _maths("isnan")
isnormal = _maths("isnormal")
signbit = _maths("signbit")

# Maths on integers
abs_diff = _maths("abs_diff", "x y")
add_sat = _maths("add_sat", "x y")
clz = _maths("clz")
ctz = _maths("ctz")
hadd = _maths("hadd", "x y")
mad24 = _maths("mad24", "a b c")
mad_hi = _maths("mad_hi", "a b c")
mad_sat = _maths("mad_sat", "a b c")
mul24 = _maths("mul24", "x y")
mul_hi = _maths("mul_hi", "x y")
popcount = _maths("popcount")
rhadd = _maths("rhadd", "x y")
rotate = _maths("rotate", "x count")
sub_sat = _maths("sub_sat", "x y")

# On any numbers
bitselect = _maths("bitselect", "if_clear if_set mask")
clamp = _maths("clamp", "x low high")
select = _maths("select", "if_false if_true condition")
