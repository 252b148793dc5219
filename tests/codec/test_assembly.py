"""Assembly text and linking, against SPIRV-Tools."""

import numpy as np
import pytest
from support import data_files, data_folder, kernel_text, produce, run_tool, spirv_as, spirv_val

import spirkit
from codec.test_binary import every_instruction
from spirkit.codec.assemble import assemble
from spirkit.codec.binary import encode
from spirkit.codec.disassemble import Disassembler

CTS = data_files("SPIRKIT_CTS", "*/*.spvasm")
NUMBERS = """
%half = OpTypeFloat 16\n%double = OpTypeFloat 64\n%char = OpTypeInt 8 1\n%signed = OpTypeInt 64 1
""" + "\n".join(
    f"%n{type}{index} = OpConstant %{type} {text}"
    for type, texts in {
        "half": "0.1 -2 0x1p-24 0x1p+16 0x1.8p+16 65504",
        "float": "0.1 -0 1e-40 3.4028235e38 -0x1p+128 0x1.000002p+128 0x1.8p1 .5",
        "double": "0.1 5e-324 1e300 0x1.8p+1024",
        "char": "-128 127 0xff",
        "signed": "-1 0x7fffffffffffffff",
        "long": "18446744073709551615",
    }.items()
    for index, text in enumerate(texts.split())
)
NAMED = kernel_text(
    "%größe = OpLoad %int %data\nOpStore %data %größe", "", 'OpName %größe "größe \\"; \\\\\n二"'
)


def body(binary):
    """Without the generator and the bound."""
    return binary[:8] + binary[16:]


def spirv_dis(binary, *flags):
    return run_tool("spirv-dis", *flags, "-", input=binary).stdout.decode()


def from_text(text):
    return spirkit.Module(assemble(text))


def assert_round_trips(binary, version):
    """`binary` is from spirv-as, so its ids are numbered in order of appearance."""
    module = spirkit.load(binary)
    assert body(spirv_as(str(module), version)) == body(binary)
    assert body(from_text(spirv_dis(binary)).to_bytes()) == body(binary)
    assert from_text(str(module)).to_bytes() == binary


@pytest.mark.parametrize("name", CTS)
def test_conformance_modules_verify_and_round_trip(name):
    path = data_folder("SPIRKIT_CTS") / name
    binary = spirv_as(path.read_text(), name[3:6])
    assert_round_trips(binary, name[3:6])
    assert spirkit.load(path).to_bytes()[16:] == binary[16:]
    assert spirkit.verify(spirkit.load(binary)) is None


def test_every_instruction_as_text():
    binary = spirv_as(Disassembler(every_instruction()).text().replace(" BFloat16KHR", ""), "1.6")
    assert body(encode(assemble(spirv_dis(binary)))) == body(binary)


def test_numbers_of_every_kind():
    text = kernel_text("", NUMBERS)
    assert body(from_text(text).to_bytes()) == body(spirv_as(text, "1.0"))
    assert_round_trips(spirv_as(text), "1.2")


def test_debug_information_round_trips_and_does_not_stop_lowering():
    module = produce("kernel void k(global int *p) { int x = *p; *p = x + 1; }", "clang19-O0", "-g")
    assert_round_trips(spirv_as(str(module), "1.4"), "1.4")
    assert spirv_val(spirkit.lower(module).module) == ""


def test_names_are_friendly():
    text = str(from_text(kernel_text("", "", 'OpName %data "my data"\nOpName %entry "my-data"')))
    for expected in (
        "%k = OpFunction %void",
        "%my_data = OpFunctionParameter %_ptr_CrossWorkgroup_uint",
        "%my_data_0 = OpLabel",
        "%float_1 = ",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("crlf.spvasm", NAMED.replace("\n", "\r\n").encode()),
        ("tabs.spvasm", NAMED.replace(" %", "\t%").encode()),
        ("mark.spvasm", NAMED.encode("utf-8-sig")),
        ("unended.spvasm", NAMED.rstrip().encode()),
        ("größe.SPVASM", NAMED.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_as_people_save_it_gives_the_same_module(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    expected = spirv_as(NAMED.replace("%größe", "%size"), "1.0")
    assert body(spirkit.load(tmp_path / name).to_bytes()) == body(expected)


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "k.spvasm").write_bytes(NAMED.encode("utf-16"))
    with pytest.raises(spirkit.ReadError, match=r"k\.spvasm: it is not UTF-8"):
        spirkit.load(tmp_path / "k.spvasm")


# Linking

LIBRARY = """constant int table[] = {3, 4}; typedef struct { int a; } S;
    int twice(S s, global int *p) { return 2 * s.a + *p + get_global_id(0); }"""
USER = """extern constant int table[2]; typedef struct { int a; } S; int twice(S s, global int *p);
    kernel void k(global int *out) { S s = {table[1]}; *out = twice(s, out); }"""


@pytest.mark.parametrize("producers", [("clang19-O0", "clang19-O0"), ("clang19-O2", "clang22-O2")])
def test_linked_modules_run(run, producers):
    user, library = produce(USER, producers[0]), produce(LIBRARY, producers[1])
    with pytest.raises(spirkit.UnsupportedError, match=r"the import '(twice|table)' is unresolved"):
        run(user, (1,), np.ones(1, np.int32))
    assert run(spirkit.link(user, library), (1,), np.ones(1, np.int32)) == [9]


@pytest.mark.parametrize("main", ["linkonce_odr_main", "linkonce_odr_noa_main", "import"])
def test_conformance_modules_link_into_valid_ones(main):
    names = (main, "export" if main == "import" else "linkonce_odr_obj")
    modules = [
        spirkit.load(data_folder("SPIRKIT_CTS") / f"spv1.0/linkage_{name}.spvasm") for name in names
    ]
    linked = spirkit.link(*modules)
    assert spirv_val(linked) == ""
    assert spirv_val(spirkit.lower(linked).module) == ""


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ((LIBRARY, LIBRARY), "two modules export"),
        (
            (USER, "float twice(int x) { return x; }"),
            r"'twice' is float\(int\) in one module and int\(",
        ),
    ],
)
def test_modules_that_do_not_fit_are_refused(sources, message):
    with pytest.raises(spirkit.VerifyError, match=message):
        spirkit.link(*(produce(source, "clang19-O0") for source in sources))
