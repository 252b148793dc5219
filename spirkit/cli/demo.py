"""`spirkit demo`."""

from __future__ import annotations

import time
from pathlib import Path

import click
import numpy as np
import pyopencl as cl

from opaque_types import Sampler, reference
from opaque_types.reference import Array
from spirkit.cli.options import FILE, device_option
from spirkit.cli.output import print_table, write_files
from spirkit.cli.pictures import encode_picture, read_picture
from spirkit.errors import UnsupportedError
from spirkit.ir import ModuleBuilder, f32, i32, opaque
from spirkit.module import Module
from spirkit.runtime.device.discovery import create_context
from spirkit.runtime.images.image import Image
from spirkit.runtime.pyopencl.program import Program
from spirkit.strategies import registry

_SAMPLER = Sampler(normalized=True, addressing="mirrored_repeat", filter="linear")
_COSINE, _SINE = np.float32(1.5), np.float32(0.75)
"""A turn, and a zoom out that shows the mirrored copies."""
_CHECKED_ROWS = 256


def rotation() -> Module:
    module = ModuleBuilder()
    images = opaque("image2d_t"), opaque("sampler_t"), opaque("image2d_t", "write_only")
    parameters = dict(zip(("src", "sampler", "dst"), images, strict=True), cosine=f32, sine=f32)
    with module.kernel("rotate", **parameters) as (b, src, sampler, dst, cosine, sine):
        position = b.vector(b.global_id(0), b.global_id(1)).to(i32)
        size = b.image_size(src).to(f32)
        dx, dy = position.to(f32) + 0.5 - size * 0.5
        turned = b.vector(cosine * dx - sine * dy, sine * dx + cosine * dy)
        b.write_image(dst, position, b.read_image(src, turned / size + 0.5, sampler))
    return Module(module.finish())


def _expected(image: Image, pixels: Array, rows: Array) -> Array:
    height, width = pixels.shape[:2]
    dx = np.arange(width, dtype=np.float32) + 0.5 - width / 2
    dy = rows.astype(np.float32)[:, None] + 0.5 - height / 2
    u, v = (_COSINE * dx - _SINE * dy) / width, (_SINE * dx + _COSINE * dy) / height
    return reference.sample(pixels, image.format, _SAMPLER, np.stack([u, v], axis=-1) + 0.5)


def _generated_picture(size: int = 1024) -> Array:
    y, x = np.indices((size, size)) / (size / 2) - 1
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    rings = 0.75 + 0.25 * np.cos(40 * radius)
    colours = [(0.5 + 0.5 * np.cos(angle + turn * 2 * np.pi / 3)) * rings for turn in range(3)]
    checks = 0.1 + 0.1 * ((np.floor(x * 8) + np.floor(y * 8)) % 2)
    channels = [np.where(radius < 0.9, colour, checks) for colour in colours]
    return np.stack([*channels, np.ones_like(x)], axis=-1).astype(np.float32)


def _as_float_rgba(pixels: Array) -> Array:
    """The one format that every driver has, so that each strategy can take part."""
    scale = 1 if pixels.dtype.kind == "f" else 255 if pixels.itemsize == 1 else 65535
    channels = np.atleast_3d(pixels).astype(np.float32) / np.float32(scale)
    rgba = np.ones((*channels.shape[:2], 4), np.float32)
    rgba[..., : max(3, channels.shape[2])] = channels
    return rgba


@click.command()
@click.argument("picture", type=FILE, required=False)
@click.option("--output", "-o", type=FILE, default="spirkit-demo.png", show_default=True)
@device_option
def demo(picture: Path | None, output: Path, device: str | None) -> None:
    """Rotate a picture under each strategy, and compare their times and errors."""
    pixels = _as_float_rgba(read_picture(picture)) if picture else _generated_picture()
    context = create_context(device)
    queue, module, size = cl.CommandQueue(context), rotation(), pixels.shape[1::-1]
    click.echo(
        f"Rotating {size[0]}×{size[1]} pixels on {queue.device.name} ({queue.device.platform.name})"
    )
    src = Image.from_array(queue, pixels)
    rows = np.arange(0, len(pixels), -(-len(pixels) // _CHECKED_ROWS))
    expected = _expected(src, pixels, rows)
    table, results = [], []
    for name in registry.working_names():
        program = Program(context, module, name).build()
        dst, seconds = Image.empty(queue, pixels.shape, pixels.dtype), []
        try:
            for _ in range(4):
                start = time.perf_counter()
                program.rotate(queue, size, None, src, _SAMPLER, dst, _COSINE, _SINE).wait()
                seconds.append(time.perf_counter() - start)
        except UnsupportedError as refusal:
            table.append((name, program.route, "", f"refused: {refusal}"))
            continue
        results.append(dst.get())
        error = np.abs(results[-1][rows] - expected).max()
        table.append((name, program.route, f"{min(seconds) * 1000:.1f} ms", f"{error:.1e}"))
    print_table(("Strategy", "Route", "Time", "Largest error against the reference"), table)
    if not results:
        raise UnsupportedError("no strategy could run the kernel")
    opaque_only = results[0][..., :3] if (pixels[..., 3] == 1).all() else results[0]
    write_files({output: encode_picture(opaque_only, output)})
    click.echo(f"Wrote {output}")
