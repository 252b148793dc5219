"""The built-in strategies and the example plugins under the conformance kit, and the kit itself."""

import ast
import os
import random
import subprocess
import sys
from typing import ClassVar

import pytest
from heron import Heron
from spirkit_acme import Acme
from spirkit_kestrel import Kestrel
from support import ROOT, on_one_driver, sampled

import spirkit
from opaque_types import Format, Sampler
from opaque_types.formats import FORMATS
from spirkit import ir, strategies
from spirkit.strategies import Bit, Bits, BufferImages, PackedSampler, Strategy
from spirkit.testing import Case, check_strategy
from spirkit.testing.cases import all_cases, default_cases

pytestmark = pytest.mark.also_on("pocl7")

EXAMPLE = ROOT / "examples" / "acme"
EXAMPLES = {"acme": Acme(), "kestrel": Kestrel(), "heron": Heron()}
SOFTWARE = ("buffer", "tiled", "i32-sampler", *EXAMPLES)
CLAMP = Case("image2d_t", Format("RGBA", "FLOAT"), Sampler(False, "clamp", "linear"))


def find(name):
    return EXAMPLES.get(name, name)


def assert_conforms(report, name):
    assert report.passed, report
    assert not report.unsupported or name == "i32-sampler"


@pytest.mark.parametrize("name", [SOFTWARE[0], *on_one_driver(SOFTWARE[1:])])
def test_a_share_of_the_cases(context, driver, name):
    specialized = [case for case in default_cases() if case.specialized]
    cases = [CLAMP, *random.Random(name).sample(specialized, 4)]
    # Those that decide at run time are slow to build, and `test_every_case` has them for the rest.
    if name in ("buffer", "i32-sampler"):
        cases += [case for case in default_cases() if not case.specialized]
    if driver == "pocl3" and name == "i32-sampler":  # It stores one-channel halves wrongly.
        cases = [
            c
            for c in cases
            if c.format not in (Format("R", "HALF_FLOAT"), Format("A", "HALF_FLOAT"))
        ]
    assert_conforms(check_strategy(find(name), context, cases=cases), name)


@pytest.mark.oclgrind
@pytest.mark.parametrize("name", ["buffer", *sampled(["tiled", *EXAMPLES], ())])
def test_odd_texel_sizes(context, name):
    cases = [
        Case("image2d_t", Format("RGB", "UNORM_INT8"), Sampler(True, "repeat", "linear")),
        Case(
            "image3d_t",
            Format("RGB", "UNORM_SHORT_565"),
            Sampler(False, "clamp", "linear"),
            specialized=False,
        ),
    ]
    assert_conforms(check_strategy(find(name), context, cases=cases), name)


@pytest.mark.once
@pytest.mark.parametrize(
    "format",
    sampled(
        [str(each) for each in FORMATS if each.type.kind == "unorm"],
        ("LUMINANCE,UNORM_INT8", "DEPTH,UNORM_INT16", "sRGBA,UNORM_INT8", "RA,UNORM_INT16"),
    ),
)
def test_normalized_integers_are_filtered_with_their_border(context, format):
    type = "image2d_depth_t" if format.startswith("DEPTH") else "image2d_t"
    case = Case(type, Format.parse(format), Sampler(False, "clamp", "linear"))
    assert_conforms(check_strategy("buffer", context, cases=[case]), "buffer")


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", SOFTWARE)
def test_every_case(context, name):
    assert_conforms(check_strategy(find(name), context, full=True), name)


@pytest.mark.parametrize("share", [40, pytest.param(1, marks=pytest.mark.exhaustive)])
@pytest.mark.only_on("intel", reason="its images are known to follow the specification")
def test_the_reference_agrees_with_intels_own_images(context, share):
    report = check_strategy(
        "native", context, cases=[c for c in all_cases() if not c.specialized][::share]
    )
    assert report.passed, report
    assert report.total("passed") > 5000 // share


@pytest.mark.only_on("pocl7", "pocl3", reason="these are PoCL's faults")
def test_pocls_own_images_conform_once_their_faults_are_made_up_for(context):
    cases = [
        Case("image2d_t", Format("R", "FLOAT"), Sampler(addressing="clamp")),
        Case("image2d_t", Format("R", "SIGNED_INT8"), Sampler()),
        Case("image2d_array_t", Format("RGBA", "FLOAT"), Sampler(True, "clamp_to_edge")),
    ]
    for name in ("native", "i32-sampler"):
        report = check_strategy(name, context, cases=cases)
        assert report.total("passed") == len(cases), report


class Overlapping(BufferImages):
    def offset(self, image, x, y):
        return y * image.width + x // 2 * 2

    def slice_size(self, image):
        return image.width * image.height


class Escaping(BufferImages):
    def offset(self, image, x, y):
        return (image.height - 1 - y) * image.width + x


class WrongOnTheDevice(BufferImages):
    def fetch(self, image, position, scalar):
        return super().fetch(image, [position[0] // 2, position[1]], scalar)


class Forgetful(BufferImages):
    def store(self, image, position, colour):
        pass


class NeverLinear(PackedSampler):
    def pack(self, state):
        return super().pack(Sampler(state.normalized, state.addressing))


@pytest.mark.parametrize(
    ("parts", "size", "message"),
    [
        ({"images": Overlapping()}, (2, 1), "gives two texels the same place"),
        ({"images": Escaping()}, (1, 2, 2), "outside slice_size"),
        ({"images": WrongOnTheDevice()}, (2, 1), r"a read with no sampler at (1, 0)"),
        ({"images": Forgetful()}, (1, 1), "a write at (0, 0)"),
        ({"images": BufferImages(), "samplers": NeverLinear()}, (1, 1), "float coordinates"),
    ],
)
def test_it_catches_a_broken_strategy_on_the_smallest_image(context, parts, size, message):
    report = check_strategy(type("Broken", (Strategy,), parts)(), context, cases=[CLAMP])
    assert not report.passed
    assert report.failures[0].size == size
    assert message in str(report)


@pytest.mark.parametrize(
    ("addressing", "message"),
    [
        (Bits(0, 3), "overlaps"),
        (Bits(4, 2), "code of its own that fits"),
        (Bits(31, 3), "outside 32 bits"),
    ],
)
def test_a_sampler_table_that_cannot_work_is_refused(addressing, message):
    class Wrong(PackedSampler):
        fields: ClassVar = {"normalized": Bit(0), "addressing": addressing, "filter": Bit(8)}

    with pytest.raises(spirkit.Error, match=message):
        Wrong()


@pytest.mark.parametrize(("name", "most_lines"), [("acme", 80), ("kestrel", 120)])
def test_an_example_is_short_and_uses_only_public_names(name, most_lines):
    text = (ROOT / "examples" / name / f"spirkit_{name}.py").read_text()
    public = {
        "spirkit.strategies": strategies.__all__,
        "spirkit.ir": ir.__all__,
        "typing": ["Any", "ClassVar"],
    }
    assert len(text.splitlines()) < most_lines
    for node in ast.walk(ast.parse(text)):
        assert not isinstance(node, ast.Import)
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_"))
        if isinstance(node, ast.ImportFrom):
            assert {alias.name for alias in node.names} <= {*public[node.module]}


def test_plugins_load_lazily_and_a_broken_one_stops_no_other(tmp_path):
    (tmp_path / "plugins-1.dist-info").mkdir()
    (tmp_path / "plugins-1.dist-info" / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    (tmp_path / "plugins-1.dist-info" / "entry_points.txt").write_text(
        "[spirkit.strategies]\nacme = spirkit_acme:Acme\nbad = bad:Missing\nnative = bad:Missing\n"
    )
    (tmp_path / "bad.py").write_text("raise RuntimeError('no such hardware')")
    script = """if True:
        import sys, spirkit
        from spirkit.strategies import registry
        print(registry.find("native").name, "spirkit_acme" in sys.modules)
        print(registry.preferences(spirkit.Target(vendor="Acme Inc."))[0][0].name)
        registry.find("bad")"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, EXAMPLE, ROOT)))}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == ["native", "False", "acme"]
    named = (
        f"(bad:Missing) is broken: {tmp_path}/bad.py:1, in <module>: RuntimeError: no such hardware"
    )
    assert done.stderr.count(f"strategy 'bad' {named}") == 2
