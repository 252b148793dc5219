"""Program-scope variables and tables, also those that start as addresses."""

import numpy as np
import pytest
from support import PRODUCERS, kernel_text, launch, produce, spirv_as

import spirkit

ADDRESSES = {
    "a variable": ("global int t = 5; global int *global p = &t;", "*p", 5),
    "an element": ("global int t[3] = {4, 5, 6}; global int *global p = t + 2;", "p[i - 2]", 5),
    "a generic pointer": ("global int t = 5; int *global p = &t;", "*p", 5),
    "a chain": (
        "global int t = 5; global int *global p = &t; global int *global *global q = &p;",
        "**q",
        5,
    ),
    "a member": (
        "struct S { char c; int n; }; global struct S s = {1, 5};"
        "global struct { short h; global int *at; } holder = {2, &s.n};",
        "*holder.at + holder.h",
        7,
    ),
    "a table of constants": (
        "constant int t[3] = {4, 5, 6}; constant int *constant p[2] = {&t[1], &t[2]};",
        "*p[i] * 10 + *p[i - 1]",
        65,
    ),
    "a generic pointer to an element": (
        "global int t[3] = {4, 5, 6}; int *global p = &t[2];",
        "*p",
        6,
    ),
    "null": ("global int *global p = 0;", "p ? 1 : 2", 2),
    "a table with a gap": (
        "constant int t[2] = {4, 5}; constant int *constant p[3] = {t + 1, 0, t};",
        "p[i] ? 1 : *p[i - 1]",
        5,
    ),
    "a list": (
        "struct N { int v; global struct N *next; }; global struct N b = {5, 0}, a = {4, &b};",
        "a.next->next ? 1 : a.next->v",
        5,
    ),
    "strings": ('constant char *constant names[2] = {"ab", "cd"};', "names[i][1]", ord("d")),
    "a constant table of globals": (
        "global int a = 4, b = 5; global int *constant p[2] = {&a, &b};",
        "*p[i]",
        5,
    ),
}


@pytest.mark.also_on("rusticl")
@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("name", ADDRESSES)
def test_a_variable_starts_as_an_address(run, name, producer):
    declarations, expression, expected = ADDRESSES[name]
    source = (
        f"{declarations} kernel void k(global int *out) {{ int i = *out; *out = {expression}; }}"
    )
    module = produce(source, producer, "-cl-std=CL2.0")
    route = "source" if "O0" in producer else "auto"
    assert run(module, (1,), np.ones(1, np.int32), route=route) == [expected]


def test_kernels_share_a_variable_through_its_address(queue, route):
    source = """global int t = 5; global int *global p = &t;
    kernel void add(global int *out) { *out = t += 2; }
    kernel void get(global int *out) { *out = *p; }"""
    program = spirkit.Program(queue.context, source, route=route).build("-cl-std=CL2.0")
    kernels = (program.add, program.get, program.add, program.get)
    assert [launch(k, queue, (1,), np.zeros(1, np.int32))[0] for k in kernels] == [7, 7, 9, 9]


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("type", ["float", "double", "float2"])
def test_a_table_of_special_floats(run, route, producer, type):
    source = f"""constant {type} table[] = {{0.0f / 0.0f, 1.0f / 0.0f, -1.0f / 0.0f, -0.0f}};
    kernel void k(global {type} *out) {{ out[get_global_id(0)] = table[get_global_id(0)]; }}"""
    out = np.ones((4, 2 if type == "float2" else 1), "f8" if type == "double" else "f4")
    (got,) = run(produce(source, producer), (4,), out, route=route)
    assert list(map(str, got[:, -1])) == ["nan", "inf", "-inf", "-0.0"]


def test_an_initializer_is_refused(context):
    annotations = 'OpEntryPoint Kernel %first "first"\nOpExecutionMode %first Initializer'
    first = "%first = OpFunction %void None %plain\n%start = OpLabel\nOpReturn\nOpFunctionEnd"
    text = kernel_text("", "%plain = OpTypeFunction %void", annotations, functions=first)
    with pytest.raises(spirkit.UnsupportedError, match="Initializer"):
        spirkit.Program(context, spirv_as(text)).build()
