"""A resize picks its texels from as many as a register holds."""

import re
from dataclasses import replace

import numpy as np
import pytest

import spirkit
from spirkit import lang as k
from spirkit.runtime import compiler

NEAREST = spirkit.Sampler(addressing="clamp_to_edge")


@spirkit.kernel
def resize(src: k.image2d_t, dst: k.WriteOnly[k.image2d_t], scale: float):
    x, y = k.get_global_id(0), k.get_global_id(1)
    k.write_imagef(dst, (x, y), k.read_imagef(src, NEAREST, (x * scale, y * 1.0)))


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_any_register_gives_the_same_pixels(queue, lanes, monkeypatch):
    target = replace(spirkit.device_target(queue.device), register_lanes=lanes)
    monkeypatch.setattr(compiler, "device_target", lambda _: target)
    pixels = np.random.default_rng(0).random((3, 200), np.float32)
    src, dst = (spirkit.Image.from_array(queue, pixels) for _ in range(2))
    kernel = spirkit.Program(queue.context, resize).build().resize
    for scale in (0.25, 1.75, 3.0):
        kernel(queue, (200, 3), None, src, dst, scale)
        columns = np.minimum(np.arange(200) * scale, 199).astype(int)
        np.testing.assert_array_equal(dst.get(), pixels[:, columns])
    wide = str(spirkit.explain(kernel, queue, (200, 3), None, src, dst, 1.0).stages["tune"])
    windows = re.findall(r"%load_nearby\w* = OpFunction %v(\d+)float", wide)
    assert set(windows) == ({str(lanes)} if lanes > 4 else set())
