import numpy as np
import pyopencl as cl
import pytest

import opaque_types as ot
from opaque_types import Format, Sampler, reference
from spirkit import Error
from spirkit.ir import opaque

NAMES = [
    *ot.IMAGE_TYPES,
    "sampler_t",
    "event_t",
    "clk_event_t",
    "queue_t",
    "reserve_id_t",
    "pipe",
    "struct s",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_type_keeps_its_name_through_its_spirv_form(name):
    type = ot.from_name(name, "write_only")
    assert type.name == name
    assert opaque(name, "write_only").meaning == type


def test_spirv_forms_follow_the_environment_specification():
    assert ot.from_name("image2d_array_depth_t").spirv == (
        "TypeImage",
        "2D",
        1,
        1,
        0,
        0,
        "Unknown",
        "ReadOnly",
    )
    assert ot.from_name("image1d_buffer_t", "read_write").spirv[1::6] == ("Buffer", "ReadWrite")


def test_a_packed_sampler_is_the_or_of_the_clk_constants():
    assert Sampler(True, "mirrored_repeat", "linear").packed == 1 | 8 | 0x20
    assert Sampler(False, "clamp", "nearest").packed == 4 | 0x10
    assert len(ot.SAMPLERS) == 16
    for sampler in ot.SAMPLERS:
        assert Sampler.from_packed(sampler.packed) == sampler
        assert Sampler.from_spirv(*sampler.spirv) == sampler
        assert Sampler.parse(str(sampler)) == sampler


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sampler(False, "repeat", "nearest"), "needs normalized coordinates"),
        (lambda: Sampler(False, "mirrored_repeat", "linear"), "needs normalized coordinates"),
        (lambda: Sampler(True, "wrap", "linear"), "'clamp_to_edge'.*not 'wrap'"),
        (lambda: Sampler("clamp"), "normalized is one of"),
        (lambda: Sampler.parse("linear,nearest"), "at most one of each"),
        (lambda: Format("sRGBA", "FLOAT"), "takes UNORM_INT8"),
        (lambda: Format.parse("RGBZ,FLOAT"), "not a channel order"),
    ],
)
def test_impossible_states_are_refused(make, message):
    with pytest.raises(Error, match=message):
        make()


def test_format_codes_are_the_apis():
    for table, constants in (
        (ot.CHANNEL_ORDERS, cl.channel_order),
        (ot.CHANNEL_TYPES, cl.channel_type),
    ):
        known = {name: entry.code for name, entry in table.items() if hasattr(constants, name)}
        assert len(known) >= 14
        assert known == {name: getattr(constants, name) for name in known}


@pytest.mark.parametrize(
    ("format", "stored", "colour"),
    [
        ("BGRA,UNORM_INT8", [255, 0, 51, 102], [0.2, 0, 1, 0.4]),
        ("ARGB,UNSIGNED_INT8", [1, 2, 3, 4], [2, 3, 4, 1]),
        ("A,SNORM_INT8", [-127], [0, 0, 0, -1]),
        ("LUMINANCE,FLOAT", [0.5], [0.5, 0.5, 0.5, 1]),
        ("INTENSITY,HALF_FLOAT", [0.5], [0.5] * 4),
        ("RGB,UNORM_SHORT_565", [0xF81F], [1, 0, 1, 1]),
        ("RGB,UNORM_SHORT_555", [0x03E0], [0, 1, 0, 1]),
        ("RGB,UNORM_INT_101010", [0x3FF00155], [1, 0, 1 / 3, 1]),
        ("RGBA,UNORM_INT_101010_2", [0x003FF001], [0, 1, 0, 1 / 3]),
        ("sRGBA,UNORM_INT8", [188, 10, 255, 51], [0.5028865, 0.0030353, 1, 0.2]),
    ],
)
def test_conversions_worked_out_from_the_specification(format, stored, colour):
    format = Format.parse(format)
    np.testing.assert_allclose(
        reference.decode(np.array(stored, format.type.dtype), format), colour, atol=1e-7
    )
    assert reference.encode(np.array(colour), format).tolist() == stored


@pytest.mark.parametrize(
    ("sampler", "x", "red", "alpha"),
    [
        ("clamp_to_edge,nearest", -3, 10, 1),
        ("clamp,nearest", 4, 0, 1),
        ("clamp,linear", 0.25, 7.5, 1),
        ("none,linear", 1.75, 25, 1),
        ("normalized,repeat,nearest", -0.125, 80, 1),
        ("normalized,repeat,linear", 1, 45, 1),
        ("normalized,mirrored_repeat,nearest", 1.3, 40, 1),
        ("normalized,mirrored_repeat,linear", -0.25, 15, 1),
    ],
)
def test_addressing_worked_out_from_the_specification(sampler, x, red, alpha):
    row = np.array([[10, 20, 40, 80]], np.float32)
    colour = reference.sample(row, Format("R", "FLOAT"), Sampler.parse(sampler), [x, 0.5])
    assert colour.tolist() == [red, 0, 0, alpha]
