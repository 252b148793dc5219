"""What a target's `Tuning` makes of a launch, whatever its driver reports."""

from dataclasses import replace

import pytest
from tunings import TUNINGS

import spirkit
from spirkit.plan.plan import Launch
from spirkit.plan.schedule import UNBOUNDED, Scale, Schedule
from spirkit.plan.tuning import Tuning
from spirkit.runtime.launching.geometry import Geometry, Groups, for_device

MB = 1 << 20
BEST = Scale.MANY_ROWS | Scale.BEYOND_THE_CACHE
ANY_GROUP = Groups(4096, (4096,) * 3, None, None, 0)


def tuning(**facts):
    return Tuning.of(spirkit.Target(is_cpu=True, **facts))


def launched(tuning, size, rows=4):
    block = 16, rows, 1
    launch = Launch(uses_groups=False, schedule=Schedule(16, rows, block, tuning.shapes(block)))
    return for_device(Geometry(size, None, None), launch, ANY_GROUP)[:2]


@pytest.mark.parametrize(
    ("size", "scale"),
    [
        ((64, 64), Scale.PLAIN),
        ((96, 96, 96), Scale.SHORT_ROWS),
        ((480, 360), Scale.PLAIN),
        ((1280, 720), Scale.MANY_ROWS),
        ((1000, 750), Scale.MANY_ROWS | Scale.ROWS_LEFT_OVER),
        ((1024, 3, 180), Scale.PLAIN),
        ((1024, 5, 180), Scale.PLAIN),
        ((1 << 22,), Scale.BEYOND_THE_CACHE),
        ((1920, 1080), BEST),
        ((1920, 1081), BEST),
    ],
)
def test_only_a_large_launch_pays_for_a_longer_build(size, scale):
    assert tuning().scale_of(size) == scale


@pytest.mark.parametrize(
    ("size", "scale"),
    [
        ((399, 41), Scale.PLAIN),
        ((399, 42), Scale.SHORT_ROWS),
        ((400, 42), Scale.PLAIN),
        ((1 << 16, 11), Scale.MANY_ROWS | Scale.ROWS_LEFT_OVER),
        ((1 << 16, 9), Scale.PLAIN),
        ((600, 1023), Scale.MANY_ROWS | Scale.ROWS_LEFT_OVER),
        ((600, 1025), Scale.MANY_ROWS),
        ((400, 0), Scale.PLAIN),
        ((UNBOUNDED, UNBOUNDED, 2), BEST),
    ],
)
def test_the_rules_hold_up_to_their_bounds(size, scale):
    assert tuning().scale_of(size) == scale


def test_the_rules_are_plain_ranges_that_fit_64_bits():
    ranges = [bounds for rule in tuning().scale_rules for bounds in rule[1:]]
    assert all(each.step == 1 and 0 <= each.start < each.stop <= 2**63 - 1 for each in ranges)


@pytest.mark.parametrize("cache_bytes", [0, 32768, MB // 4, 2 * MB, 8 * MB, 32 * MB, 1152 * MB])
@pytest.mark.parametrize("cores", [0, 1, 16, 384])
def test_no_report_of_a_driver_spoils_the_usual_sizes(cache_bytes, cores):
    derived = tuning(cache_bytes=cache_bytes, cores=cores)
    assert derived.scale_of((480, 360)) == Scale.PLAIN
    assert derived.scale_of((1920, 1080)) == derived.scale_of((2048, 2048)) == BEST
    assert launched(derived, (2048, 2048)) == ((128, 512), (64, 1))
    assert launched(derived, (6476, 6476)) == ((448, 1620), (64, 2))


def test_caches_cores_and_registers_each_count():
    assert Scale.BEYOND_THE_CACHE in tuning(cache_bytes=8 * MB).scale_of((1280, 720))
    assert Scale.BEYOND_THE_CACHE not in tuning(cache_bytes=32 * MB).scale_of((1280, 720))
    groups = [launched(tuning(cache_bytes=n * MB), (3000, 3000))[1] for n in (1, 2)]
    assert groups == [(64, 2), (64, 1)]
    assert [launched(tuning(cores=n), (1024, 256))[1] for n in (2, 32)] == [(64, 1), (8, 1)]
    assert [tuning(register_lanes=n).register_budget for n in (4, 8, 16)] == [64, 64, 256]


@pytest.mark.parametrize("name", TUNINGS)
def test_the_tests_small_images_get_the_class_that_a_tuning_is_named_for(name):
    size = (200, 200) if name == "short rows" else [*map(int, name.split("x"))]
    assert replace(tuning(), **TUNINGS[name]).scale_of((96, 8)) == tuning().scale_of(size)


@pytest.mark.once
def test_a_device_reports_its_cache_and_cores(device):
    target = spirkit.device_target(device)
    assert target.cache_bytes == device.global_mem_cache_size
    assert target.cores == device.max_compute_units
