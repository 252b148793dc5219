"""Command buffers, padded images, sub-devices, statuses and lifetimes are as on the bare driver."""

import pytest

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

LOWERED = {"buffer"}


def test_the_expectations_hold_without_the_layer(bare, host):
    checks = ("command_buffer", "halves", "context_destructor", "buffer_flags", "sub_device")
    bare.passes(host, *checks)


@pytest.mark.only_on("intel", reason="PoCL ends a view early, and has no images on a sub-device")
def test_the_finer_ones_do_too(bare, host):
    bare.passes(host, "view_destructor", "sub_device_images", "options_by_device")


def test_images_work_in_a_command_buffer_if_those_are_listed(under, host):
    under.layered().offers(host, "command_buffer")


def test_they_do_in_a_layout_which_takes_several_commands_for_one(bare, host):
    bare.layered("--strategy", "tiled").offers(host, "command_buffer")


def test_unordered_launches_keep_each_others_half_of_a_padded_image(under, host):
    kernels = ("ordinary_plane", "ordinary_volume", "ordinary_rows")
    assert under.ways(host, "halves") == dict.fromkeys(kernels, LOWERED)


def test_an_object_ends_after_its_last_use_and_does_end(under, host):
    ways = under.ways(host, "view_destructor", "context_destructor")
    assert ways == {"ordinary_line": LOWERED, "scale": LOWERED}


def test_commands_wait_only_for_what_the_host_names(bare, driver, host):
    """Intel's runtime answers no query of an event that the host has released."""
    checks = ("empty_launch", "mapped_halves", "independent_readers")
    checks += ("released_event",) * (driver != "intel")
    bare.passes(host, *checks)
    assert bare.ways(host, *checks) == {"scale": {"buffer", "-"}}


def test_a_program_is_built_for_a_sub_device(under, host):
    under.layered().offers(host, "sub_device")


@pytest.mark.only_on("intel", reason="PoCL has no images on a sub-device")
def test_each_sub_device_has_its_own_options(under, host):
    under.layered().offers(host, "sub_device_images")
    assert under.ways(host, "options_by_device", "groups_by_device") == {"scale": LOWERED}


def test_a_lowered_kernel_gives_the_drivers_statuses(bare, under, host):
    assert under.ways(host, "statuses") == {"fill": LOWERED}
    assert under.layered().passes(host, "statuses").stdout == bare.passes(host, "statuses").stdout


def test_a_small_new_buffer_holds_zeros_and_keeps_its_flags(under, host):
    """With these variables, glibc fills all that it hands out with other bytes."""
    dirty = under.having(MALLOC_PERTURB_="90", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
    dirty.layered().passes(host, "new_buffers", "buffer_flags")
