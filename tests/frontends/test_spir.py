"""SPIR 1.2 and 2.0 as the compilers of their time wrote them, with `i32` for a sampler."""

import re

import numpy as np
import pyopencl as cl
import pytest
from support import instructions, launch, output_of, spirv_val, tool

import spirkit
from frontends.test_spir_from_clang import kernel_of, loaded
from spirkit.ir.work_items import DEVICE, ORDERS, RELAXED, SEQUENTIAL, WORK_GROUP

pytest.importorskip("llvmlite")
IMAGE = "%opencl.image2d_t addrspace(1)*"
READ = "<4 x float> @_Z11read_imagef11ocl_image2d11ocl_samplerDv2_f"
WRITE = "void @_Z12write_imagef11ocl_image2dDv2_iDv4_f"
WIDTH = "i32 @_Z15get_image_width11ocl_image2d"
HEAD = f"""target triple = "spir64-unknown-unknown"
%opencl.image2d_t = type opaque
declare spir_func i64 @_Z13get_global_idj(i32) nounwind readnone
declare spir_func {READ}({IMAGE}, i32, <2 x float>)
declare spir_func {WRITE}({IMAGE}, <2 x i32>, <4 x float>)
declare spir_func {WIDTH}({IMAGE})
"""
EDGE, BORDER, SMOOTH = 0x12, 0x14, 0x24


def module_of(parameters, body, before="", **lists):
    """The kernel `k`, with each keyword as a list in its entry of `!opencl.kernels`."""
    types = re.sub(r" %\w+(?=,|$)| byval", "", parameters)
    nodes = [
        ", ".join(f"i32 {e}" if isinstance(e, int) else f'!"{e}"' for e in [name, *entries])
        for name, entries in lists.items()
    ]
    return f"""{HEAD}{before}
define spir_kernel void @k({parameters}) nounwind {{
entry:
  %id = call spir_func i64 @_Z13get_global_idj(i32 0) nounwind readnone
  %x = trunc i64 %id to i32
  {body}
  ret void
}}
!opencl.kernels = !{{!0}}
!0 = !{{void ({types})* @k{"".join(f", !{n + 1}" for n in range(len(nodes)))}}}
""" + "".join(f"!{n} = !{{{node}}}\n" for n, node in enumerate(nodes, 1))


def in_llvm_3_2(text):
    """Its syntax has no type before a pointer operand, and types its metadata."""
    text = re.sub(r"\b(load |getelementptr (?:inbounds )?\(?)[^,]+, ", r"\1", text)
    return re.sub(
        r"^(!\d+ =)(.*)", lambda m: m[1] + m[2].replace("!", "metadata !"), text, flags=re.M
    )


def as_bitcode(text):
    command = [
        tool("clang-15"),
        "--target=spir64",
        "-Xclang",
        "-no-opaque-pointers",
        "-w",
        "-x",
        "ir",
    ]
    return output_of([*command, "-emit-llvm", "-c", "-o", "-", "-"], text.encode())


FORMS = {"LLVM 3.2's text": lambda text: in_llvm_3_2(text).encode(), "bitcode": as_bitcode}


@pytest.fixture
def image(queue):
    return spirkit.Image.from_array(queue, np.float32([[[10] * 4, [20] * 4]]))


SAMPLERS = module_of(
    f"{IMAGE} %a, i32 %b, float addrspace(1)* %c",
    f"""%kept = alloca i32
  %odd = trunc i32 %x to i1
  %constant = load i32, i32 addrspace(2)* @border
  %private = load i32, i32* @edge
  store i32 %b, i32* %kept
  br i1 %odd, label %then, label %join
then:
  store i32 {EDGE}, i32* %kept
  br label %join
join:
  %joined = phi i32 [ {BORDER}, %entry ], [ %b, %then ]
  %variable = load i32, i32* %kept
  %chosen = select i1 %odd, i32 %private, i32 %constant
  %step = shl i32 %x, 1
  %computed = add i32 %step, {EDGE}
  %entry.at = getelementptr inbounds [2 x i32], [2 x i32] addrspace(2)* @table, i64 0, i64 %id
  %listed = load i32, i32 addrspace(2)* %entry.at
  %first = mul i32 %x, 6
  %row = getelementptr inbounds float, float addrspace(1)* %c, i32 %first
"""
    + "".join(
        f"  call spir_func void @beyond({IMAGE} %a, i32 {sampler}, float addrspace(1)* %row, i32 {n})\n"
        for n, sampler in enumerate([2, "%joined", "%variable", "%chosen", "%computed", "%listed"])
    ),
    f"""@border = addrspace(2) constant i32 {BORDER}
@edge = constant i32 {EDGE}
@table = private addrspace(2) constant [2 x i32] [i32 {SMOOTH}, i32 2]
define spir_func void @beyond({IMAGE} %m, i32 %s, float addrspace(1)* %row, i32 %n) noinline {{
  %texel = call spir_func {READ}({IMAGE} %m, i32 %s, <2 x float> <float 2.0, float 0.5>)
  %red = extractelement <4 x float> %texel, i32 0
  %to = getelementptr float, float addrspace(1)* %row, i32 %n
  store float %red, float addrspace(1)* %to
  ret void
}}""",
    kernel_arg_access_qual=["read_only", "none", "none"],
    kernel_arg_type=["picture", "sampler_t", "real*"],
    kernel_arg_base_type=["image2d_t", "sampler_t", "float*"],
    kernel_arg_name=["row", "a", "pipe"],
    reqd_work_group_size=[2, 1, 1],
)


@pytest.mark.parametrize(
    ("form", "strategy"), list(zip(FORMS, ["auto", "i32-sampler"], strict=True))
)
def test_an_integer_is_a_sampler_wherever_it_comes_from(run, image, form, strategy):
    module = loaded(FORMS[form](SAMPLERS))
    signature, smooth = module.kernels["k"], spirkit.Sampler.from_packed(SMOOTH)
    assert [*map(str, signature)] == ["read_only image2d_t row", "sampler_t a", "global real* pipe"]
    assert signature.local_size == (2, 1, 1)
    assert spirv_val(spirkit.lower(module).module) == ""
    out = np.zeros((2, 6), np.float32)
    (out,) = run(module, (2,), image, smooth, out, local=(2,), strategy=strategy)
    assert out.tolist() == [[20, 0, 10, 0, 20, 10], [20, 10, 20, 20, 0, 20]]


SHARED_HELPER = (
    f"{IMAGE} %src, {IMAGE} %dst",
    f"""%narrow = call spir_func i32 @width({IMAGE} %src)
  %wide = call spir_func i32 @width({IMAGE} %dst)
  %last = sub i32 %wide, %narrow
  %at = insertelement <2 x i32> zeroinitializer, i32 %last, i32 0
  %texel = call spir_func {READ}({IMAGE} %src, i32 {EDGE}, <2 x float> <float 1.5, float 0.5>)
  call spir_func {WRITE}({IMAGE} %dst, <2 x i32> %at, <4 x float> %texel)""",
    f"""define spir_func i32 @width({IMAGE} %m) noinline {{
  %w = call spir_func {WIDTH}({IMAGE} %m)
  ret i32 %w
}}""",
)
DECLARED = {
    "kernel_arg_access_qual": ["read_only", "write_only"],
    "kernel_arg_type": ["image2d_t", "image2d_t"],
}


@pytest.mark.parametrize("lists", [DECLARED, {}], ids=["declared", "by use"])
def test_one_helper_serves_images_of_either_access(run, queue, image, lists):
    module = loaded(as_bitcode(module_of(*SHARED_HELPER, **lists)))
    assert [each.access for each in module.kernels["k"]] == ["read_only", "write_only"]
    dst = spirkit.Image.from_array(queue, np.zeros((1, 3, 4), np.float32))
    run(module, (1,), image, dst)
    assert dst.get()[0, :, 0].tolist() == [0, 20, 0]


def test_text_needs_no_metadata_for_an_image_that_is_never_used():
    kinds = ["image2d_array_msaa_depth_wo_t", "image1d_buffer_t", "sampler_t"]
    parameters = ", ".join(f"%opencl.{k} addrspace(1)* %a{n}" for n, k in enumerate(kinds))
    text = module_of(parameters, "", "".join(f"%opencl.{k} = type opaque\n" for k in kinds))
    assert [*map(str, loaded(text.encode()).kernels["k"])] == [
        *("write_only image2d_array_msaa_depth_t a0", "read_only image1d_buffer_t a1"),
        "sampler_t a2",
    ]


def test_old_syntax_and_mangling_without_images(run):
    text = module_of(
        "%struct.Pair* byval %pair, i32 addrspace(1)* %out",
        """%second = getelementptr inbounds %struct.Pair, %struct.Pair* %pair, i32 0, i32 1
  %large = load i32, i32* %second, !dbg !9
  store i32 %x, i32 addrspace(3)* getelementptr inbounds ([2 x i32], [2 x i32] addrspace(3)* @k.tile, i32 0, i32 1)
  %tile = getelementptr [2 x i32], [2 x i32] addrspace(3)* @k.tile, i32 0, i32 1
  %0 = call spir_func i32 @_Z10atomic_maxPVU3AS3jj(i32 addrspace(3)* %tile, i32 %large)
  %most = load i32, i32 addrspace(3)* %tile
  %1 = call spir_func i32 @_Z8atom_minPVU3AS1ii(i32 addrspace(1)* %out, i32 %most)""",
        """%struct.Pair = type { i32, i32 }
@k.tile = internal addrspace(3) global [2 x i32] zeroinitializer, align 4
declare spir_func i32 @_Z10atomic_maxPVU3AS3jj(i32 addrspace(3)*, i32)
declare spir_func i32 @_Z8atom_minPVU3AS1ii(i32 addrspace(1)*, i32)
!9 = !{i32 3, i32 0, !0, null}""",
    )
    module = loaded(in_llvm_3_2(text).encode())
    assert run(module, (1,), (1, -7), np.int32([5]))[0].tolist() == [-7]


def test_a_kernel_calls_another_that_waits_for_an_event_in_private_memory(queue):
    copy = "%opencl.event_t* @_Z21async_work_group_copyPU3AS3Dv2_iPKU3AS1S_m9ocl_event"
    wait = "void @_Z17wait_group_eventsiP9ocl_event"
    pairs, tile = "<2 x i32> addrspace(1)*", "<2 x i32> addrspace(3)*"
    text = module_of(
        f"{pairs} %data, {tile} %tile",
        f"""call spir_kernel void @fetch({pairs} %data, {tile} %tile)
  %second = getelementptr <2 x i32>, {tile} %tile, i32 1
  %pair = load <2 x i32>, {tile} %second
  store <2 x i32> %pair, {pairs} %data""",
        f"""%opencl.event_t = type opaque
declare spir_func {copy}({tile}, {pairs}, i64, %opencl.event_t*)
declare spir_func {wait}(i32, %opencl.event_t**)
define spir_func void @await(%opencl.event_t** %list) {{
  call spir_func {wait}(i32 1, %opencl.event_t** %list)
  ret void
}}
define spir_kernel void @fetch({pairs} %from, {tile} %to) {{
  %list = alloca %opencl.event_t*
  %event = call spir_func {copy}({tile} %to, {pairs} %from, i64 2, %opencl.event_t* null)
  store %opencl.event_t* %event, %opencl.event_t** %list
  call spir_func void @await(%opencl.event_t** %list)
  ret void
}}""",
    )
    kernel = kernel_of(queue, loaded(text.encode()), "k")
    (out,) = launch(kernel, queue, (1,), np.int32([1, 2, 3, 4]), cl.LocalMemory(16))
    assert out.tolist() == [3, 4, 3, 4]


def test_an_old_clang_is_known_by_its_name():
    """Versions 3.9 to 5 mangle as today's, and number the orders as SPIR 2.0: 2 is `release`."""
    swap = "i32 @_Z24atomic_exchange_explicitPU3AS4VU7_Atomicii12memory_order"
    text = f"""{HEAD}declare spir_func {swap}(i32 addrspace(4)*, i32, i32)
define spir_kernel void @k(i32 addrspace(1)* %n) {{
  %p = addrspacecast i32 addrspace(1)* %n to i32 addrspace(4)*
  %old = call spir_func {swap}(i32 addrspace(4)* %p, i32 1, i32 2)
  ret void
}}
!llvm.ident = !{{!0}}
!0 = !{{!"clang version 5.0.0"}}"""
    (swapped,) = (e for e in instructions(loaded(text.encode())) if e.op == "AtomicExchange")
    assert swapped.operands[2].data & ORDERS == SEQUENTIAL


def test_no_memory_order_of_spir_2_becomes_a_weaker_one(run):
    """There 1 is `acquire`, and 4 is `seq_cst`. To clang they are nothing, and `acq_rel`."""
    add = "i32 @_Z25atomic_fetch_add_explicitPVU3AS4U7_Atomici"
    text = module_of(
        "i32 addrspace(1)* %n",
        f"""%p = addrspacecast i32 addrspace(1)* %n to i32 addrspace(4)*
  %0 = call spir_func {add}iii(i32 addrspace(4)* %p, i32 1, i32 0, i32 1)
  %1 = call spir_func {add}ii(i32 addrspace(4)* %p, i32 10, i32 1)
  %2 = call spir_func {add}i12memory_order(i32 addrspace(4)* %p, i32 100, i32 4)""",
        f"""declare spir_func {add}iii(i32 addrspace(4)*, i32, i32, i32)
declare spir_func {add}ii(i32 addrspace(4)*, i32, i32)
declare spir_func {add}i12memory_order(i32 addrspace(4)*, i32, i32)""",
    )
    module = loaded(text.encode())
    atomics = [each.operands for each in instructions(module) if each.op == "AtomicIAdd"]
    assert [(scope.data, order.data & ORDERS) for _, scope, order, _ in atomics] == [
        *((WORK_GROUP, RELAXED), (DEVICE, SEQUENTIAL), (DEVICE, SEQUENTIAL))
    ]
    assert run(module, (1,), np.int32([0]))[0].tolist() == [111]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%bits = ptrtoint {IMAGE} %src to i64", "treats an image, .* as a number or an address"),
        (f"%either = select i1 undef, {IMAGE} %src, {IMAGE} %dst", "read_only and also write_only"),
    ],
)
def test_what_opencl_c_cannot_say_is_refused(body, message):
    with pytest.raises(spirkit.BuildError, match=message):
        loaded(module_of(SHARED_HELPER[0], body, **DECLARED).encode())
