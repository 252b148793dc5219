"""FFmpeg's OpenCL filters give the frames that they give on the bare driver."""

import re
from dataclasses import replace

import numpy as np
import pytest
from needs import lacking
from support import sampled, tool

pytestmark = pytest.mark.also_on("pocl7", "pocl3")

SIZE, FRAMES = "352x208", 6
PROGRAM = """
const sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
kernel void sway(write_only image2d_t out, unsigned int index, read_only image2d_t in) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, smooth, convert_float2(at) + 0.25f * index));
}
kernel void ramp(write_only image2d_t out, unsigned int index) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, (float4)((at.x + at.y + index) % 256 / 255.f));
}
"""


def source(name="testsrc2", format="yuv420p", then=""):
    return f"{name}=s={SIZE},format={format},{then}hwupload"


def of_one(filter, format="yuv420p"):
    return f"{source(format=format)},{filter}", format


def of_two(filter):
    return f"{source()}[a];{source('smptebars')}[b];[a][b]{filter}", "yuv420p"


MAPS = ";".join(
    source("nullsrc", "gray16", f"geq=lum='{rule}',") + f"[{name}]"
    for name, rule in {"x": "W-1-X", "y": "mod(Y+X,H)"}.items()
)
SHAKY = "geq=lum='mod(pow(X+mod(N,3),2)*7+pow(Y+mod(N,2),2)*13+(X+mod(N,3))*(Y+mod(N,2)),251)',"
"""Nowhere flat: there, rounding alone decides which of two samples is the brighter."""
HDR = "setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc,"
GRAPHS = {
    "avgblur": of_one("avgblur_opencl=3"),
    "boxblur": of_one("boxblur_opencl=2:2"),
    "colorkey": of_one("colorkey_opencl=green:0.3:0.2", "rgba"),
    "convolution": of_one("convolution_opencl=0m='0 -1 0 -1 5 -1 0 -1 0'"),
    "deshake": (source("nullsrc", then=SHAKY) + ",deshake_opencl", "yuv420p"),
    "dilation": of_one("dilation_opencl"),
    "erosion": of_one("erosion_opencl=threshold0=30"),
    "nlmeans": of_one("nlmeans_opencl=s=8:p=3:r=5"),
    "overlay": of_two("overlay_opencl=20:30"),
    "pad": of_one("pad_opencl=416:256:10:20:red"),
    "prewitt": of_one("prewitt_opencl"),
    "program": of_one("program_opencl=source=own.cl:kernel=sway"),
    "remap": (f"{source()}[a];{MAPS};[a][x][y]remap_opencl", "yuv420p"),
    "roberts": of_one("roberts_opencl"),
    "sobel": of_one("sobel_opencl"),
    "tonemap": (source(format="p010", then=HDR) + ",tonemap_opencl=format=nv12", "nv12"),
    "transpose": of_one("transpose_opencl"),
    "unsharp": of_one("unsharp_opencl"),
    "xfade": of_two("xfade_opencl=fade:duration=0.2:offset=0.04"),
    "source": (f"openclsrc=source=own.cl:kernel=ramp:size={SIZE}:format=rgba", "rgba"),
}


def filtered(machine, name, folder):
    graph, format = GRAPHS[name]
    (folder / "own.cl").write_text(PROGRAM)
    # tonemap counts on a new buffer to hold zeros, and after one frame its work-groups race.
    zeroing = machine.having(MALLOC_PERTURB_="255", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
    return zeroing.run(
        *(tool("ffmpeg"), "-nostdin", "-v", "error", "-init_hw_device", "opencl=o:0.0"),
        *("-filter_hw_device", "o", "-filter_complex", f"{graph},hwdownload,format={format}"),
        *("-frames:v", 1 if name == "tonemap" else FRAMES, "-f", "rawvideo", "-"),
        cwd=folder,
    )


def assert_gives_the_drivers_frames(bare, layered, name, folder, strategy):
    expected = filtered(bare, name, folder)
    if expected.returncode or not expected.stdout:
        assert name != "sobel", expected.stderr
        pytest.skip(f"it fails on the bare driver: {expected.stderr[:200]}")
    done = filtered(layered, name, folder)
    assert done.returncode == 0, done.stderr.decode()
    assert re.search(rf"^\w+ +{strategy} +\d+ ", done.stderr.decode(), re.M)
    ours, theirs = (np.frombuffer(each.stdout, np.uint8).astype(int) for each in (done, expected))
    assert len(ours) == len(theirs) > 0
    assert np.abs(ours - theirs).max() <= 1


@pytest.mark.parametrize("name", sampled(GRAPHS, in_ci={"sobel"}))
def test_a_filter_gives_the_drivers_frames(bare, under, name, tmp_path):
    assert_gives_the_drivers_frames(bare, under.layered("--report"), name, tmp_path, "buffer")


@pytest.mark.also_on("rusticl")
@pytest.mark.parametrize("name", sampled(GRAPHS, in_ci={"sobel"}))
def test_it_stays_the_drivers_where_that_is_faster(device, bare, name, tmp_path):
    layered = replace(bare, defaults=()).layered("--report")
    strategy = "-" if lacking(device, ["lowering"]) else "buffer"
    assert_gives_the_drivers_frames(bare, layered, name, tmp_path, strategy)


@pytest.mark.once
@pytest.mark.parametrize("name", sampled(["program", "sobel", "colorkey", "tonemap"], {"program"}))
def test_it_does_through_a_vendors_plugin(bare, imageless, with_plugins, name, tmp_path):
    layered = with_plugins(imageless).layered("--report", "--strategy", "kestrel")
    assert_gives_the_drivers_frames(bare, layered, name, tmp_path, "kestrel")


def test_without_the_layer_the_imageless_driver_cannot_filter(context, imageless, tmp_path):
    assert not filtered(imageless, "sobel", tmp_path).stdout
