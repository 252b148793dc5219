"""The kernels that the kit runs, made with the builder so that it needs no compiler."""

from __future__ import annotations

from functools import cache

from opaque_types import IMAGE_TYPES, Sampler
from spirkit.ir import Expr, ModuleBuilder, f32, i32, opaque, pointer, vector
from spirkit.module import Module

LITERAL = Sampler(normalized=False, addressing="clamp_to_edge", filter="nearest")
READS = ("float coordinates", "integer coordinates", "a literal sampler", "no sampler")
SHIFT, GAP = (-3, 1), 43


@cache
def probes(type_name: str, integer: bool, mipmapped: bool = False) -> Module:
    """Each work-item of `probe` and `update` takes its coordinates and colour from arrays."""
    kind, scalar = IMAGE_TYPES[type_name], i32 if integer else f32
    source, target = opaque(type_name), opaque(type_name, "write_only")
    colours, integers = pointer(vector(scalar, 4)), pointer(vector(i32, 4))
    module = ModuleBuilder()

    def coordinate(point: Expr) -> Expr:
        return point if kind.axes == 3 else point.builder.vector(*list(point)[: kind.axes])

    def texel(colour: Expr) -> Expr:
        return colour[0] if kind.depth else colour

    with module.kernel(
        "probe",
        src=source,
        sampler=opaque("sampler_t"),
        points=pointer(vector(f32, 4)),
        places=integers,
        inside=integers,
        read=colours,
        facts=pointer(i32),
        dst=target,
        written=colours,
    ) as (b, src, sampler, points, places, inside, read, facts, dst, written):
        i = b.global_id(0)
        ways = [(points, sampler), (places, sampler), (points, LITERAL), (inside, None)]
        for way, (at, through) in enumerate(ways):
            if through is None or kind.dim != "Buffer":
                read[i * len(ways) + way] = b.read_image(src, coordinate(at[i]), through, scalar)
        b.write_image(dst, coordinate(inside[i]), texel(written[i]))
        with b.if_(i == 0):
            formats = (b.op(query, i32, src) for query in ("ImageQueryOrder", "ImageQueryFormat"))
            for index, fact in enumerate([*formats, *b.image_size(src)]):
                facts[index] = fact

    with module.kernel(
        "update",
        image=opaque(type_name, "read_write"),
        inside=integers,
        read=colours,
        written=colours,
    ) as (b, image, inside, read, written):
        i = b.global_id(0)
        read[i] = b.read_image(image, coordinate(inside[i]), scalar=scalar)
        b.write_image(image, coordinate(inside[i]), texel(written[i]))

    with module.kernel("peek", src=source, read=colours) as (b, src, read):
        read[0] = b.read_image(src, b.constant(vector(i32, kind.axes), 0), scalar=scalar)

    if mipmapped:
        floats = pointer(vector(f32, 4))
        with module.kernel(
            "levels",
            src=source,
            sampler=opaque("sampler_t"),
            points=floats,
            lods=pointer(f32),
            along_x=floats,
            along_y=floats,
            inside=integers,
            read=colours,
            facts=pointer(i32),
            dst=target,
            written=colours,
        ) as (b, src, sampler, points, lods, along_x, along_y, inside, read, facts, dst, written):
            i = b.global_id(0)
            gradients = tuple(b.vector(*list(g[i])[: kind.dimensions]) for g in (along_x, along_y))
            for way, level in enumerate([lods[i], gradients]):
                read[i * 2 + way] = b.read_image(src, coordinate(points[i]), sampler, scalar, level)
            b.write_image(dst, coordinate(inside[i]), texel(written[i]), inside[i][3])
            with b.if_(i == 0):
                count = b.op("ImageQueryLevels", i32, src)
                for index, fact in enumerate([count, *b.image_size(src, count - 1)]):
                    facts[index] = fact

    if type_name == "image2d_t":
        # Neighbouring work-items touch neighbouring texels, which is what gets widened.
        with module.kernel("shift", src=source, dst=target) as (b, src, dst):
            position = b.vector(b.global_id(0), b.global_id(1)).to(i32)
            colour = b.read_image(src, position + SHIFT, LITERAL, scalar)
            with b.if_(position[0].unsigned % GAP != 0):
                b.write_image(dst, position, colour)
    return Module(module.finish())
