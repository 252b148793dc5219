"""The kit checks a layout's places on the host, and a launch checks those of its own images."""

import numpy as np
import pytest
from click.testing import CliRunner
from layouts import OVERLAP, RIGHT, WRONG
from spirkit_acme import Acme
from spirkit_kestrel import Kestrel
from support import sampled, to_device

import spirkit
from spirkit import Format, Sampler
from spirkit import lang as k
from spirkit.cli.check_strategy import check_strategy as command
from spirkit.errors import PluginError
from spirkit.ir import ModuleBuilder, i32, pointer
from spirkit.strategies import Strategy, registry
from spirkit.strategies.layouts.arithmetic import kernels_places
from spirkit.strategies.layouts.layout import Sizes
from spirkit.testing import Case, check_strategy
from spirkit.testing.places import layout_failures
from spirkit.testing.refusals import Refusals

pytestmark = pytest.mark.once

SLOW = {
    *("TilesOfOnePage", "LargestTiles", "FromTheFourthRowOfLargestTiles", "PlaneOfThreeElements"),
    *("RefusesWideInRoom", "RefusesWideInUpload", "OnePairOfRemainders"),
    *("CountsBits", "RefusesOtherTypes", "RefusesWideInOffset", "LargestTilesRoundBadly"),
}
FLOATS = Format("R", "FLOAT")


def strategy_of(name):
    kind = RIGHT.get(name) or WRONG[name][0]
    return type("Vendor", (Strategy,), {"name": "vendor", "images": kind()})()


def failures_of(strategy):
    return layout_failures(strategy, Refusals(strategy))


@pytest.mark.parametrize("name", sampled(WRONG, in_ci=WRONG.keys() - SLOW))
def test_a_wrong_layout_fails_at_its_smallest_size(name):
    kind, size, hook, said = WRONG[name]
    first, *_ = failures_of(strategy_of(name))
    code = getattr(kind, hook).__code__
    assert first.size == size
    assert first.operation.startswith(f"{code.co_filename}:{code.co_firstlineno}, in ")
    assert said in first.operation


@pytest.mark.parametrize("name", sampled(RIGHT, in_ci=RIGHT.keys() - SLOW))
def test_a_right_layout_passes(name):
    assert failures_of(strategy_of(name)) == []


@pytest.mark.parametrize("strategy", ["tiled", "native", Acme(), Kestrel()])
def test_the_examples_pass(strategy):
    assert failures_of(registry.find(strategy)) == []


@pytest.mark.parametrize("cases", [None, [], [Case("image1d_t", FLOATS, Sampler())]])
@pytest.mark.parametrize("name", ["RowsOfTilesCreep", "RoundsUpByFourteen"])
def test_an_overlap_fails_whatever_the_cases_and_without_a_build(context, monkeypatch, name, cases):
    monkeypatch.delattr(spirkit.Program, "build")
    report = check_strategy(strategy_of(name), context, cases=cases)
    assert not report.passed
    assert [each.size for each in report.failures] == [WRONG[name][1]]
    assert OVERLAP in str(report)
    assert "outside" not in str(report)


def test_the_command_shows_an_overlap(context, monkeypatch):
    monkeypatch.setattr(registry, "find", lambda name: strategy_of("RowsOfTilesCreep"))
    result = CliRunner().invoke(command, ["vendor"])
    assert result.exit_code == 1
    assert "the layout of an image2d_t of RGBA,FLOAT, size 9×17\n" in result.output
    assert "(8, 8) and (0, 16) overlap at 192" in result.output


@pytest.mark.exhaustive
def test_a_refused_format_is_unsupported_though_its_places_overlap(context):
    case = Case("image2d_t", Format("RGB", "FLOAT"), Sampler())
    report = check_strategy(strategy_of("RefusesThreeElements"), context, cases=[case])
    assert (report.failures, report.unsupported) == ([], {case: "a texel's size is a power of two"})


@spirkit.kernel
def corner(src: k.image2d_t, out: k.Global[float]):
    out[0] = k.read_imagef(src, k.int2(0, 0)).x


def launch_with(queue, name, width, height):
    src = spirkit.Image.from_array(queue, np.zeros((height, width), np.float32))
    corner(
        queue,
        (1,),
        None,
        src,
        to_device(queue, np.zeros(1, np.float32)),
        strategy=strategy_of(name),
    )


@pytest.mark.parametrize(
    ("name", "size", "said"),
    [
        ("RowsOfTilesCreep", (48, 17), rf"{OVERLAP}.* an overlap is \(9, 17\)"),
        ("RoundsUpByFourteen", (33, 17), rf"{OVERLAP}.* an overlap is \(1, 17\)"),
        ("SkewsBelowZero", (12, 2), r"\(0, 1\) at 23 on the host, but at 15 in a kernel"),
    ],
)
def test_a_launch_names_the_flaw(queue, name, size, said):
    with pytest.raises(PluginError, match=said):
        launch_with(queue, name, *size)


def test_a_launch_gives_a_refusal_before_an_overlap(queue):
    with pytest.raises(spirkit.UnsupportedError, match="at most 300"):
        launch_with(queue, "RefusesWideInRoom", 301, 2)


@pytest.mark.parametrize("name", ["SkewsBelowZero", "DividesByMultiplying", "UpsideDown"])
def test_the_host_knows_a_kernels_arithmetic(run, name):
    images, sizes = strategy_of(name).images, (29, 7)
    module = ModuleBuilder()
    with module.kernel("places", out=pointer(i32)) as (b, out):
        x, y = (b.global_id(axis).to(i32).unsigned for axis in range(2))
        extents = [b.constant(i32, each).unsigned for each in sizes]
        out[y * sizes[0] + x] = images.locate(Sizes(extents), (x, y))
    (places,) = run(spirkit.Module(module.finish()), sizes, np.zeros(sizes[::-1], np.uint32))
    position = np.indices(sizes[::-1])[::-1]
    np.testing.assert_array_equal(kernels_places(images, Sizes(sizes), position), places)
