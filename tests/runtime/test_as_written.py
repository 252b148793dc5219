"""OpenCL C in which there is nothing to lower goes to the driver as it was written."""

import numpy as np
import pytest
from support import launch, need_clang, variants_of

import spirkit
from spirkit.runtime.device import adapter

pytestmark = pytest.mark.also_on("pocl3")

SOURCE = "kernel void k(global int *a) { a[get_global_id(0)] += STEP; }"
WITH_IMAGE = "kernel void other(write_only image2d_t i) { write_imagef(i, (int2)(0), 1.f); }"


@pytest.fixture
def given_to_the_driver(monkeypatch):
    need_clang()
    monkeypatch.setenv("SPIRKIT_CACHE_MB", "0")
    texts, create = [], adapter.program_from_source
    monkeypatch.setattr(
        adapter, "program_from_source", lambda c, text: texts.append(text) or create(c, text)
    )
    return texts


def result(queue, program):
    return launch(program.k, queue, (2,), np.int32([1, 2]))[0].tolist()


@pytest.mark.parametrize(
    ("more", "keywords", "is_as_written"),
    [
        ("", {}, True),
        (WITH_IMAGE, {}, False),
        ("", {"route": "source"}, False),
        ("", {"strategy": "buffer"}, False),
    ],
)
def test_only_where_nothing_else_is_asked(
    queue, given_to_the_driver, more, keywords, is_as_written
):
    program = spirkit.Program(queue.context, SOURCE + more, **keywords).build("-D'STEP=1 + 2'")
    assert result(queue, program) == [4, 5]
    assert SOURCE + more not in given_to_the_driver
    program = spirkit.Program(queue.context, SOURCE + more, **keywords).build("-DSTEP=3")
    assert result(queue, program) == [4, 5]
    (variant,) = variants_of(program)
    assert (SOURCE + more in given_to_the_driver) == is_as_written == variant.is_as_written


def test_a_header_counts_as_it_was_at_build(queue, tmp_path):
    need_clang()
    (tmp_path / "k.cl").write_text(f'#include "step.h"\n{SOURCE}')
    programs = []
    for step in (10, 20):
        (tmp_path / "step.h").write_text(f"#define STEP {step}")
        programs.append(spirkit.Program(queue.context, tmp_path / "k.cl").build())
    assert [result(queue, each) for each in programs] == [[11, 12], [21, 22]]


@pytest.mark.only_on("intel", "pocl3", reason="the driver has to refuse the option")
def test_what_the_driver_refuses_is_lowered(queue, given_to_the_driver):
    program = spirkit.Program(queue.context, SOURCE).build(["-DSTEP=3", "-fno-common"])
    assert result(queue, program) == [4, 5]
    (variant,) = variants_of(program)
    assert SOURCE in given_to_the_driver
    assert not variant.is_as_written
