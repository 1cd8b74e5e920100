"""Writes small Paddle models, as a ProgramDesc, a Paddle-Lite .nb file, or Paddle 3's JSON."""

import json
import struct

import numpy as np

CODES = {"bool": 0, "int16": 1, "int32": 2, "int64": 3, "float32": 5, "float64": 6, "int8": 21}
TENSOR, ARRAY = 7, 13


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    """A protobuf field, or one for each item of a list."""
    if isinstance(value, list | tuple):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    payload = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def tensor_desc(array):
    return field(1, CODES[array.dtype.name]) + field(2, array.shape)


def record(array):
    return (
        struct.pack("<IQIi", 0, 0, 0, len(tensor_desc(array)))
        + tensor_desc(array)
        + array.tobytes()
    )


def attribute_type(value):
    """INT, FLOAT and STRING are 0 to 2, and their lists 3 to 5."""
    is_list = isinstance(value, list)
    first = (value or [0])[0] if is_list else value
    return (1 if isinstance(first, float) else 2 if isinstance(first, str) else 0) + 3 * is_list


def flat_table(slots):
    """A FlatBuffers table, from a dict of slots. It holds bytes, and points to a Blob."""
    count = max(slots, default=-1) + 1
    start = 4 + 2 * count
    body, children, places = b"", b"", [0] * count
    size = 4 + sum(4 if isinstance(value, Blob) else len(value) for value in slots.values())
    for slot, value in slots.items():
        places[slot] = 4 + len(body)
        if isinstance(value, Blob):
            body += struct.pack("<I", size + len(children) + value.start - places[slot])
            children += value.data
        else:
            body += value
    return Blob(
        struct.pack(f"<{count + 2}Hi", start, size, *places, start) + body + children, start
    )


class Blob:
    """Bytes that may be put anywhere, and where in them a pointer should lead."""

    def __init__(self, data, start=0):
        self.data, self.start = data, start

    def as_root(self):
        return struct.pack("<I", 4 + self.start) + self.data


def flat_vector(items, code=None):
    """Of numbers if there is a `code` for struct, and otherwise of Blobs or strings."""
    if code:
        return Blob(struct.pack(f"<I{len(items)}{code}", len(items), *items))
    pointers, children = b"", b""
    for index, item in enumerate(
        flat_vector(x.encode(), "B") if isinstance(x, str) else x for x in items
    ):
        pointers += struct.pack("<I", 4 * (len(items) - index) + len(children) + item.start)
        children += item.data
    return Blob(struct.pack("<I", len(items)) + pointers + children)


def flat_string(text):
    return flat_vector(text.encode(), "B")


def flat_attribute(name, value):
    kind = attribute_type(value)
    stored = [
        lambda: struct.pack("<i", value),
        lambda: struct.pack("<f", value),
        lambda: flat_string(value),
        lambda: flat_vector(value, "i"),
        lambda: flat_vector(value, "f"),
    ][kind]()
    return flat_table({0: flat_string(name), 1: struct.pack("<i", kind), 2 + kind: stored})


class Program:
    """A legacy program. Variables are names; an array given as an argument becomes a weight."""

    def __init__(self):
        self.blocks = [[]]
        self.block = self.blocks[0]
        self.variables = {}
        self.weights, self.feeds, self.lods = {}, {}, []

    def input(self, array, lod=()):
        name = self.variable(like=array)
        self.blocks[0].insert(0, ("feed", {}, {"Out": [name]}, {"col": len(self.feeds)}))
        self.feeds[name] = array
        for level in lod:
            self.lods += ["--lod", f"{name}={','.join(map(str, level))}"]
        return name

    def variable(self, kind=TENSOR, like=None, name=None):
        name = name or f"v{len(self.variables)}"
        self.variables[name] = (kind, np.float32(0) if like is None else like)
        return name

    def weight(self, array, name=None):
        name = self.variable(like=array, name=name)
        self.weights[name] = array
        return name

    def op(self, kind, outputs="Out", into=None, **arguments):
        """Capitalised arguments are input slots; the others are attributes."""
        inputs, attributes = {}, {}
        for key, value in arguments.items():
            if key[0].isupper() and not key.endswith("_scale"):
                items = value if isinstance(value, list) else [value]
                inputs[key] = [x if isinstance(x, str) else self.weight(x) for x in items]
            else:
                attributes[key] = int(value) if isinstance(value, bool) else value
        slots, names = {}, []
        for slot in outputs.split():
            names.append(into or self.variable())
            slots.setdefault(slot, []).append(names[-1])
        self.block.append((kind, inputs, slots, attributes))
        return names[0] if len(names) == 1 else names

    def body(self, fill):
        """Returns the index of a block with the operators that `fill()` adds."""
        outer, index = self.block, len(self.blocks)
        self.blocks.append([])
        self.block = self.blocks[index]
        fill()
        self.block = outer
        return index

    def operators(self, index, outputs):
        fetches = [("fetch", {"X": [name]}, {}, {"col": col}) for col, name in enumerate(outputs)]
        return self.blocks[index] + (fetches[::-1] if index == 0 else [])

    def program_desc(self, *outputs):
        def operator(kind, inputs, results, attributes):
            slots = [
                [field(1, k) + field(2, v) for k, v in side.items()] for side in (inputs, results)
            ]
            types = {name: attribute_type(value) for name, value in attributes.items()}
            stored = [
                field(1, k) + field(2, types[k]) + field(3 + types[k], v)
                for k, v in attributes.items()
            ]
            return field(1, slots[0]) + field(2, slots[1]) + field(3, kind) + field(4, stored)

        def variable(name, kind, like):
            described = field(1, kind) + field(
                3 if kind == TENSOR else 4, field(1, tensor_desc(like))
            )
            return field(1, name) + field(2, described) + field(3, int(name in self.weights))

        variables = field(
            3, [variable(name, *described) for name, described in self.variables.items()]
        )
        blocks = [
            field(1, index)
            + field(2, 0 if index else -1)
            + (b"" if index else variables)
            + field(4, [operator(*op) for op in self.operators(index, outputs)])
            for index in range(len(self.blocks))
        ]
        return field(1, blocks)

    def combined_weights(self):
        return b"".join(record(self.weights[name]) for name in sorted(self.weights))

    def naive_buffer(self, *outputs, version=2):
        def slots(side):
            return flat_vector(
                [flat_table({0: flat_string(k), 1: flat_vector(v)}) for k, v in side.items()]
            )

        def operator(kind, inputs, results, attributes):
            stored = flat_vector([flat_attribute(*item) for item in attributes.items()])
            return flat_table(
                {0: flat_string(kind), 1: slots(inputs), 2: slots(results), 3: stored}
            )

        def variable(name, kind, like):
            tensor = flat_table(
                {0: struct.pack("<i", CODES[like.dtype.name]), 1: flat_vector(like.shape, "q")}
            )
            return flat_table(
                {
                    0: flat_string(name),
                    1: flat_table({0: struct.pack("<i", kind), 2: flat_table({0: tensor})}),
                }
            )

        def weight(name, array):
            data = Blob(struct.pack("<I", array.nbytes) + array.tobytes())
            tensor = flat_table(
                {
                    2: flat_vector(array.shape, "q"),
                    3: struct.pack("<i", CODES[array.dtype.name]),
                    4: data,
                }
            )
            stored = flat_table({1: flat_string(name), 2: b"\1", 3: tensor}).as_root()
            return struct.pack("<II", 4 + len(stored), 4) + stored

        variables = flat_vector(
            [variable(name, *described) for name, described in self.variables.items()]
        )
        block = flat_table(
            {2: variables, 3: flat_vector([operator(*op) for op in self.operators(0, outputs)])}
        )
        program = flat_table({0: flat_vector([block])}).as_root()
        weights = struct.pack("<4HI", 0, 0, 6, len(self.weights), 0) + b"".join(
            weight(*item) for item in self.weights.items()
        )
        return struct.pack("<H16sQ", version, b"v2.12", len(program)) + program + weights

    def save(self, hexrun, *outputs):
        """Returns the options that run it on its inputs."""
        (hexrun.folder / "m.pdmodel").write_bytes(self.program_desc(*outputs))
        (hexrun.folder / "m.pdiparams").write_bytes(self.combined_weights())
        return ["--model", "m.pdmodel", *hexrun.feed(self.feeds), *self.lods]


def pir_attribute(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [pir_attribute(item) for item in value]}
    kinds = {bool: "0.a_bool", int: "0.a_i32", float: "0.a_f32", str: "0.a_str"}
    return {"#": "1.a_dtype" if value in CODES else kinds[type(value)], "D": value}


def pir_type(like=None):
    like = np.float32(0) if like is None else like
    element = {"float32": "f32", "int64": "i64", "int32": "i32", "bool": "bool"}[like.dtype.name]
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{element}"}, list(like.shape), "NCHW", [], 0]}


class Pir:
    """Paddle 3's JSON. Values are numbers; an array given as an operand is a weight."""

    def __init__(self):
        self.entry = self.ops = []
        self.last = 0
        self.weights, self.feeds = {}, {}

    def value(self, like=None):
        self.last += 1
        return {"%": self.last, "TT": like if isinstance(like, dict) else pir_type(like)}

    def operand(self, value):
        if not isinstance(value, np.ndarray):
            return value
        name = f"w{9 - len(self.weights)}"  # So that the file's order is not the program's.
        self.weights[name] = value
        self.entry.insert(0, {"#": "p", "A": [0, 1, 1, name], "O": self.value(value)})
        return self.last

    def op(self, kind, *operands, results=(None,), regions=(), **attributes):
        inputs = [{"%": self.operand(value)} for value in operands]
        outputs = [self.value(like) for like in results]
        stored = [{"N": name, "AT": pir_attribute(value)} for name, value in attributes.items()]
        self.ops.append(
            {
                "#": kind if "." in kind else f"1.{kind}",
                "I": inputs,
                "O": outputs,
                "A": stored,
                "regions": regions,
            }
        )
        return outputs[0]["%"] if len(outputs) == 1 else [output["%"] for output in outputs]

    def input(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array
        return self.op("data", results=[array], name=name)

    def ints(self, *values):
        return self.op("full_int_array", value=list(values), dtype="int64")

    def region(self, fill, arguments=0):
        """`fill` takes the block's arguments, and returns what it yields."""
        outer, self.ops = self.ops, []
        ids = [-self.value()["%"] for _ in range(arguments)]
        self.op("2.yield", *fill(*ids), results=())
        block = {"args": [{"#": one, "TT": pir_type()} for one in ids], "ops": self.ops}
        self.ops = outer
        return {"blocks": [block]}

    def save(self, hexrun, *outputs):
        fetches = [
            {
                "#": "1.fetch",
                "I": [{"%": value}],
                "A": [
                    {"N": "name", "AT": pir_attribute(f"out{col}")},
                    {"N": "col", "AT": pir_attribute(col)},
                ],
            }
            for col, value in enumerate(outputs)
        ]
        program = {"regions": [{"blocks": [{"ops": self.entry + fetches}]}]}
        (hexrun.folder / "m.json").write_text(
            json.dumps({"base_code": {"magic": "pir", "version": 1}, "program": program})
        )
        (hexrun.folder / "m.pdiparams").write_bytes(
            b"".join(record(self.weights[name]) for name in sorted(self.weights))
        )
        return ["--model", "m.json", *hexrun.feed(self.feeds)]
