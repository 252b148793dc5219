"""Seeded random kernels whose every result is defined, so that any two builds must agree."""

import random

import spirkit
from spirkit.ir import ModuleBuilder, boolean, f32, i8, i16, i32, i64, pointer, vector
from spirkit.ir.types import is_float

TYPES = [vector(scalar, lanes) for scalar in (i8, i16, i32, i64, f32) for lanes in (1, 3, 4)]
INTEGER_OPS = ["IAdd", "ISub", "IMul", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]
INTEGER_OPS += [
    f"cl.{sign}_{name}" for sign in "su" for name in ("min", "max", "add_sat", "hadd", "mul_hi")
]
ORDERINGS = ["LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual"]
INTEGER_TESTS = ["IEqual", "INotEqual", *(sign + name for sign in "SU" for name in ORDERINGS)]
FLOAT_TESTS = [
    kind + name for kind in ("FOrd", "FUnord") for name in ("Equal", "NotEqual", *ORDERINGS)
]
OUTPUTS = sum(type.lanes for type in TYPES)


class Generator:
    def __init__(self, b, seed, inputs):
        self.b, self.random, self.inputs = b, random.Random(seed), inputs
        self.variables = {type: b.variable(type, self.input(type)) for type in TYPES}

    def input(self, type):
        start = self.b.global_id(0) + self.random.randrange(32)
        lanes = self.b.vector(*(self.inputs[start + lane] for lane in range(type.lanes)))
        return lanes.to(i16).to(f32) / 64 if is_float(type) else lanes.to(type)

    def value(self, type, depth=3):
        if depth == 0:
            return self.input(type) if self.random.random() < 0.3 else self.variables[type].load()
        ways = [
            self.select,
            self.convert,
            self.shuffle,
            *[self.float if is_float(type) else self.integer] * 4,
        ]
        return self.random.choice(ways)(type, depth - 1)

    def integer(self, type, depth):
        b, x, y = self.b, self.value(type, depth), self.value(type, depth)
        op = self.random.choice([*INTEGER_OPS, "Shift", "Shift", "Divide", "Divide", "Unary"])
        if op == "Shift":
            op = self.random.choice(
                ["ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic"]
            )
            y &= type.bits - 1
        elif op == "Divide":
            op = self.random.choice(["SDiv", "UDiv", "SRem", "SMod", "UMod"])
            y = b.select((y == 0) | (y == -1), 3, y)
        elif op == "Unary":
            return b.op(
                self.random.choice(["SNegate", "Not", "cl.clz", "cl.popcount", "cl.s_abs"]), type, x
            )
        return b.op(op, type, x, y)

    def float(self, type, depth):
        x, y = self.value(type, depth), self.value(type, depth)
        result = self.b.op(self.random.choice(["FAdd", "FSub", "FMul"]), type, x, y)
        return self.b.clamp(-result, -1000, 1000)

    def test(self, lanes, depth):
        type = self.random.choice([type for type in TYPES if type.lanes == lanes])
        x, y = self.value(type, depth), self.value(type, depth)
        if is_float(type):
            y = self.b.select(y > 100, float("nan"), y)
        op = self.random.choice(FLOAT_TESTS if is_float(type) else INTEGER_TESTS)
        result = self.b.op(op, type.with_scalar(boolean), x, y)
        return ~result ^ self.test(lanes, 0) if depth and self.random.random() < 0.3 else result

    def condition(self):
        lanes = self.random.choice([1, 1, 3, 4])
        test = self.test(lanes, 1)
        return self.b.op(self.random.choice(["Any", "All"]), boolean, test) if lanes > 1 else test

    def select(self, type, depth):
        return self.b.select(
            self.test(type.lanes, depth), self.value(type, depth), self.value(type, depth)
        )

    def convert(self, type, depth):
        source = self.value(
            self.random.choice([each for each in TYPES if each.lanes == type.lanes]), depth
        )
        if is_float(source.type) or is_float(type):
            return source.to(i32).to(i16).to(type)
        return (source.unsigned if self.random.random() < 0.5 else source).to(type).signed

    def shuffle(self, type, depth):
        sources = [self.value(vector(type.scalar, 4), depth) for _ in range(2)]
        if type.lanes == 1:
            return sources[0][self.value(i32, 0) & 3]
        return self.b.op(
            "VectorShuffle", type, *sources, *self.random.choices(range(8), k=type.lanes)
        )

    def statements(self, depth):
        b = self.b
        for _ in range(self.random.randint(1, 3)):
            kind = self.random.choice(["assign", "assign", *["if", "loop", "switch"] * bool(depth)])
            if kind == "assign":
                type = self.random.choice(TYPES)
                self.variables[type].store(self.value(type, 2))
            elif kind == "if":
                with b.if_(self.condition()) as otherwise:
                    self.statements(depth - 1)
                    otherwise()
                    self.statements(depth - 1)
            elif kind == "switch":
                b.match(
                    self.value(i32, 0) & 3,
                    {n: lambda: self.statements(depth - 1) or [] for n in range(3)},
                )
            else:
                with b.for_range(0, self.value(i32, 0) & 3):
                    self.statements(depth - 1)


def random_program(seed):
    """`k(global long *inputs, global long *outputs)`, with OUTPUTS results for each work-item."""
    module = ModuleBuilder()
    with module.kernel("k", inputs=pointer(i64), outputs=pointer(i64)) as (b, inputs, outputs):
        generator = Generator(b, seed, inputs)
        generator.statements(2)
        values = (generator.value(type, 1) for type in TYPES)
        results = (
            lane
            for each in values
            for lane in (
                (each + 0).bitcast(each.type.with_scalar(i32)) if is_float(each.type) else each
            )
        )
        for index, result in enumerate(results):
            outputs[b.global_id(0) * OUTPUTS + index] = result.to(i64)
    module.unit.kernel.modes["ContractionOff"] = ()
    return spirkit.Module(module.finish())
