import pickle

import numpy as np
import pytest
from support import data_files, data_folder, kernel_text, run_tool, spirv_as, spirv_val

import spirkit
from spirkit.codec import binary
from spirkit.codec.flatten import flatten
from spirkit.codec.lift import lift
from spirkit.codec.listing import Listing, Number, Record
from spirkit.grammar import CORE, ENUMS, EXTENDED, walk

CTS = data_files("SPIRKIT_CTS", "*/*.spvasm")


def conformance_module(name):
    text = (data_folder("SPIRKIT_CTS") / name).read_text()
    return spirv_as(text, name[3:6])


def swapped(data):
    return np.frombuffer(data, "<u4").byteswap().tobytes()


def example(entry, id, *given):
    """An instruction with every optional operand, and the last choice of every enumerant."""
    operands, slots = [], []
    samples = {
        "LiteralString": "naïve",
        "LiteralContextDependentNumber": Number(7 << 40, 2),
        "LiteralSpecConstantOpInteger": CORE.by_name["IAdd"].number,
    }
    sets = {3: EXTENDED["OpenCL.std"], 4: EXTENDED["GLSL.std.450"]}
    for slot in walk(entry, operands, lambda count: count < len(entry.slots) + 3, sets.get):
        if len(operands) < len(given):
            operands.append(given[len(operands)])
        elif slot.kind in ENUMS:
            operands.append(
                max(n for n in ENUMS[slot.kind].by_number if n < 100 or slot.kind not in CORE_ENUMS)
            )
        else:
            operands.append(samples.get(slot.kind, 2))
        slots.append(slot)
    return Record(entry, entry.has_type, id * entry.has_result, operands, tuple(slots))


CORE_ENUMS = {name for name, table in ENUMS.items() if min(table.by_number) < 100}


def every_instruction():
    op = CORE.by_name
    records = [
        example(op["TypeInt"], 1, 64, 0),
        example(op["Constant"], 2),
        example(op["ExtInstImport"], 3, "OpenCL.std"),
        example(op["ExtInstImport"], 4, "GLSL.std.450"),
    ]
    for entry in CORE.by_number.values():
        if entry.version and entry.name not in ("ExtInst", "ExtInstImport"):
            records.append(example(entry, len(records) + 1))
    for id, name in ((3, "OpenCL.std"), (4, "GLSL.std.450")):
        for number in EXTENDED[name].by_number:
            records.append(example(op["ExtInst"], len(records) + 1, id, number))
    return Listing((1, 6), 0, len(records) + 1, records)


@pytest.mark.parametrize("order", ["little", "big"])
def test_every_instruction_is_written_and_read_back(order):
    listing = every_instruction()
    assert len(listing.records) > 350 + 162 + 81
    assert binary.decode(binary.encode(listing, order)).records == listing.records


def test_spirv_dis_sees_the_same_instructions():
    listing = every_instruction()
    done = run_tool("spirv-dis", "--raw-id", "--no-header", "-", input=binary.encode(listing))
    assert done.stderr == b""
    seen = [
        next(w for w in line.split() if w.startswith("Op"))
        for line in done.stdout.decode().splitlines()
    ]
    assert seen == [f"Op{record.entry.name}" for record in listing.records]


@pytest.mark.parametrize("name", CTS)
def test_conformance_modules_round_trip(name):
    data = conformance_module(name)
    assert spirkit.load(data).to_bytes() == data
    assert spirkit.load(swapped(data)).to_bytes() == swapped(data)
    assert spirkit.load(swapped(data)).to_bytes("little") == data
    through_the_ir = binary.encode(flatten(lift(spirkit.load(data).declarations)))
    # Two put Constant on a parameter through a group, which hides the defect from spirv-val.
    assert spirv_val(through_the_ir) == "" or "decorate_constant" in name


def test_a_struct_that_points_to_itself_survives_the_ir():
    declarations = """OpTypeForwardPointer %next CrossWorkgroup
        %node = OpTypeStruct %int %next
        %next = OpTypePointer CrossWorkgroup %node"""
    body = "%head = OpBitcast %next %data\n%whole = OpLoad %node %head\nOpStore %head %whole"
    module = spirkit.load(spirv_as(kernel_text(body, declarations)))
    assert spirv_val(spirkit.lower(module).module) == ""


def test_a_module_cut_anywhere_is_refused():
    data = spirv_as(kernel_text("OpStore %data %1_"))
    for length in range(len(data)):
        with pytest.raises(spirkit.ReadError, match=r"truncated|not a SPIR-V binary"):
            spirkit.load(data[:length])


@pytest.mark.parametrize(
    ("index", "word", "message"),
    [
        (0, 0x6E72656B, "starts with b'kern'"),
        (1, 0x00020000, "not one of SPIR-V 1.0 to 1.6"),
        (3, 0xFFFFFFFF, "id bound 4294967295 is above the limit"),
        (5, 0x0002FFF0, "instruction 0, at byte 20: SPIR-V has no opcode 65520"),
        (5, 0x00000011, "word count of 0"),
        (6, 999, "OpCapability has 999 as its Capability"),
    ],
)
def test_a_damaged_word_is_located(index, word, message):
    words = np.frombuffer(spirv_as(kernel_text("")), "<u4").copy()
    words[index] = word
    with pytest.raises(spirkit.ReadError, match=message):
        spirkit.load(words.tobytes())


def test_load_names_a_file_that_it_cannot_read(tmp_path):
    for path in (tmp_path / "absent.spv", tmp_path / "absent.cl", tmp_path):
        with pytest.raises(spirkit.ReadError, match=f"cannot read {path}"):
            spirkit.load(path)


def test_a_module_pickles():
    module = spirkit.load(spirv_as(kernel_text("")))
    assert pickle.loads(pickle.dumps(module)).to_bytes() == module.to_bytes()
