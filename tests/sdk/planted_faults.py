"""Forty kinds of fault that a vendor's backend may have, and the means to plant them.

A fault is some statements, each of which goes before a line of a backend or of the SDK. All are
planted in one build, and the variable PLANTED names the one that is to act.
"""

import shutil
import subprocess
from typing import NamedTuple

from support.c_code import INCLUDE, TEMPLATES
from support.command import ROOT


class Fault(NamedTuple):
    kind: str
    device: str
    cases: str  # Where to look first. Any that `conform` runs by default may catch it.
    statements: dict[str, str]  # By the start of the line before which each goes.


DECODED = "check(node, rules);"
PLANNED = "add_step(std::move(step));"
SUMMING = "for (int64_t tap = 0; tap < std::ssize(taps_)"
POOLING = "for (const int64_t tap : taps_) {"
POOLED = "return layer_.op == OpKind::kMaxPool"
ACTIVATING = "if (kind == ActivationKind::kRelu) {"
COMBINING = "value = with_other(value, term);"
STORING = "store(y, index, value);"
IS_GLOBAL = "layer_.is_pool() && layer_.window.empty()"
REQUANTIZING = "const int64_t whole ="
COMMANDED = "std::ranges::copy(step.window, command.window.begin());"
STARTING = "program_.device.chip->enqueue("


def floats(kind, cases, line, statement, **more):
    return Fault(kind, "loops", cases, {line: statement, **more})


def integers(kind, line, statement):
    return Fault(kind, "npu", "*", {line: statement})


FAULTS = [
    floats(
        "a residual that is broadcast is read as dense",
        "*resid*",
        "return rules.fuses_residual &&",
        "if (layer.is_linear() && residual.rank() == result.rank() && !residual.is_constant())"
        " return true",
        **{
            PLANNED: "if (layer.op == base::OpKind::kConv && layer.other &&"
            " !std::ranges::equal(shape(layer.other), result))"
            " step.other->buffer = view_of(layer.other).buffer"
        },
    ),
    floats(
        "a fused ReLU drops NaN",
        "*epilogue*",
        ACTIVATING,
        "if (layer_.is_linear() && kind == ActivationKind::kRelu && std::isnan(value)) return 0",
    ),
    floats(
        "a ReLU alone drops NaN",
        "relu-*",
        ACTIVATING,
        "if (layer_.op == OpKind::kActivation && kind == ActivationKind::kRelu &&"
        " std::isnan(value)) return 0",
    ),
    floats(
        "a fused clamp takes 0 for its least value",
        "residual-*",
        ACTIVATING,
        "if (layer_.is_linear()) least = 0",
    ),
    floats(
        "a ReLU is done as a clamp at 6",
        "*relu*",
        ACTIVATING,
        "if (layer_.is_linear() && kind == ActivationKind::kRelu && value > 6) return 6",
    ),
    floats(
        "the activation comes before the residual",
        "*resid*",
        COMBINING,
        "if (layer_.is_linear() && other != nullptr && layer_.activation)"
        " { store(y, index, activated(value) + term); continue; }",
    ),
    floats(
        "a matmul loses its fused bias",
        "matmul-*",
        "if (found.activation) {",
        "if (found.bias) layer.bias = {}",
    ),
    floats(
        "a matmul loses its fused residual",
        "matmul-*",
        COMBINING,
        "if (layer_.op == OpKind::kMatMul) term = 0",
    ),
    floats(
        "an output that a later layer reads too is not written",
        "residual-*",
        "const View made = view_of(layer.y);",
        "if (layer.y.is_output() && !layer.y.users().empty()) return",
    ),
    floats(
        "a grouped convolution loses its bias",
        "conv-*",
        DECODED,
        "if (groups > 1) bias = {}",
    ),
    floats(
        "a depthwise convolution with a multiplier reads the wrong channel",
        "conv-*",
        SUMMING,
        "if (depth == 1 && layer_.groups > 1) first = start_ + channel % layer_.groups",
    ),
    floats(
        "a convolution takes its trailing pads for its leading ones",
        "conv-*",
        PLANNED,
        "if (layer.is_linear()) for (auto& one : step.window) std::swap(one.before, one.after)",
    ),
    floats(
        "a convolution ignores its dilation",
        "conv-*",
        PLANNED,
        "for (auto& one : step.window) one.dilation = 1",
    ),
    floats(
        "the strides of two axes are swapped",
        "conv-*",
        PLANNED,
        "if (step.window.size() == 2) std::swap(step.window[0].stride, step.window[1].stride)",
    ),
    floats(
        "a long sum loses what is beyond its last whole vector",
        "matmul-*",
        SUMMING,
        "if (depth > 256) depth -= depth % 16",
    ),
    floats(
        "a max pooling pads with zeros",
        "max_pool-*",
        POOLING,
        "if (std::ranges::count(taps_, kPadding) > 0) largest = 0",
    ),
    floats(
        "an average pooling always counts its pads",
        "average_pool-*",
        POOLING,
        "count = std::ssize(taps_)",
    ),
    floats(
        "a global pooling takes its image for a square",
        "*global*",
        POOLED,
        f"if ({IS_GLOBAL} && step_.window.size() == 2)"
        " count = step_.window[0].size * step_.window[0].size",
    ),
    floats(
        "a global pooling reads only the first image",
        "*global*",
        STORING,
        f"if ({IS_GLOBAL}) {{ start_ = 0; value = pool(channel); }}",
    ),
    floats(
        "a global pooling of a large image stops early",
        "*global*",
        POOLING,
        f"if ({IS_GLOBAL} && count > 1024) {{ for (int64_t i = 0; i < 1024; ++i)"
        " sum += load(x_, start_ + taps_[i] + channel); return float(sum / double(count)); }",
    ),
    floats(
        "a constant minus a tensor has its operands swapped",
        "sub-*",
        DECODED,
        "if (op == base::OpKind::kSub && x.is_constant()) std::swap(x, other)",
    ),
    floats(
        "a flatten keeps the channels last",
        "branches-*",
        "const Node node = layer.nodes[0];",
        "if (layer.op == base::OpKind::kFlatten && layer.x.producer()) { views_.define(layer.y,"
        " View::dense(view_of(layer.x).buffer, shape(layer.y), row_major(layer.y.rank())));"
        " return; }",
    ),
    floats(
        "a buffer is reused while a residual still needs it",
        "residual-*",
        "for (const View& view : {step.x, step.other.value_or(step.x), step.y}) {",
        "if (step.other) { auto kept = std::exchange(step.other, std::nullopt); add_step(step);"
        " plan_.steps_.back().other = kept; return; }",
    ),
    Fault(
        "a kernel on f16 reads its bias as bf16",
        "halves",
        "conv-*",
        {
            SUMMING: "if (bias_ != nullptr)"
            " sum = decode_float16(HXR_BF16, static_cast<const uint16_t*>(bias_)[channel])"
        },
    ),
    integers("requantisation rounds down", REQUANTIZING, "scaled -= 1 << (kShift - 1)"),
    integers(
        "a result wraps where it should saturate",
        REQUANTIZING,
        "if (command_.least == 0 && command_.greatest == 255)"
        " { *y_++ = uint8_t(((scaled + how.offset) >> kShift) ^ command_.y.flip); return; }",
    ),
    integers(
        "padding is the byte 0, and not the zero point",
        "for (const Requantization& how :",
        "for (size_t i = 0; i < patch_.size(); ++i)"
        " if (pixels_[i / inputs] == nullptr) patch_[i] = centred(0, command_.x)",
    ),
    integers(
        "every channel has the first one's scale",
        "return std::ssize(filters_) - 1;",
        "for (auto& one : filter.channels) one.multiplier = filter.channels[0].multiplier",
    ),
    integers("an i8 input is read as u8", COMMANDED, "command.x.flip = 0"),
    integers(
        "a sum gives both operands one scale",
        "const uint8_t* other = find(command_.other);",
        "const_cast<Command&>(command_).other_multiplier = command_.requantization.multiplier",
    ),
    integers(
        "a ReLU before the quantisation is lost",
        COMMANDED,
        "if (layer.op != OpKind::kActivation) command.least = 0",
    ),
    integers(
        "a max pooling keeps its input's grid",
        COMMANDED,
        "if (layer.op == OpKind::kMaxPool) command.requantization.multiplier = 1 << kShift",
    ),
    integers(
        "a blob lacks the biases",
        "writer.add(filter.channels);",
        "{ auto own = filter.channels; for (auto& one : own) one.offset = own[0].offset;"
        " writer.add(own); continue; }",
    ),
    integers(
        "a loaded program asks for too little scratch memory",
        "executable.commands = blob.next<Command>();",
        "executable.scratch_bytes /= 2",
    ),
    integers(
        "submit reports the end before the work has begun",
        "start(call, [completion]",
        "{ completion.succeed(); return; }",
    ),
    integers(
        "a kept tensor is read only in part",
        "std::ranges::copy(memory, static_cast<uint8_t*>(elements));",
        "{ std::copy_n(memory.begin(), memory.size() / 2, static_cast<uint8_t*>(elements));"
        " return; }",
    ),
    integers(
        "a kept tensor is overwritten by the next run",
        "memory = kept->address;",
        "{ static std::vector<uint8_t> all(1 << 24); struct Shared : ChipTensor {"
        " using ChipTensor::ChipTensor; void copy_to(void* to) const override"
        " { std::memcpy(to, address, bytes); } };"
        " kept = std::make_unique<Shared>(program_.device.name, kept->bytes);"
        " kept->address = all.data() + (i << 20); }",
    ),
    integers(
        "an input that stayed on the device is taken for zeros",
        STARTING,
        "{ static std::vector<uint8_t> zeros(1 << 24);"
        " for (size_t i = 0; i < job.inputs.size(); ++i)"
        " if (call.input(i).buffer != nullptr) job.inputs[i] = zeros.data(); }",
    ),
    Fault(
        "the allocator gives every caller one block",
        "npu",
        "*",
        {
            "return std::aligned_alloc(": "{ alignas(64) static char all[1 << 24]; return all; }",
            "std::free(memory);": "return",
        },
    ),
    integers(
        "a run writes to its input",
        "job.done();",
        "job.inputs[0][0] ^= 1",
    ),
]

SWITCH = """
#include <cstdlib>
#include <cstring>
inline bool planted(int number) {
  static const int chosen = std::getenv("PLANTED") ? std::atoi(std::getenv("PLANTED")) : -1;
  return number == chosen;
}
"""


def build_with_faults(folder):
    """Returns the plugins, by their devices' names."""
    shutil.copytree(INCLUDE, folder / "include")
    shutil.copytree(TEMPLATES / "npu-backend", folder / "npu")
    shutil.copy(ROOT / "tests/plugins/doubles/loops.cpp", folder)
    (folder / "switch.hpp").write_text(SWITCH)
    sources = [*folder.rglob("layer*.hpp"), *folder.rglob("*.cpp")]
    texts = {path: path.read_text() for path in sources}
    by_line = {}
    for number, fault in enumerate(FAULTS):
        for line, statement in fault.statements.items():
            by_line.setdefault(line, []).append(f"if (planted({number})) {{ {statement}; }}\n")
    for line, statements in by_line.items():
        (path,) = [path for path in sources if line in path.read_text()]
        assert texts[path].count(line) == 1, line
        texts[path] = texts[path].replace(line, "".join(statements) + line)
    for path, text in texts.items():
        path.write_text(text)
    compiler = ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", "-w", "-include", "switch.hpp"]
    builds = {
        "loops": ["loops.cpp"],
        "halves": ["loops.cpp", "-DLOOPS_HALVES"],
        "npu": ["-O3", *(folder / "npu").glob("*.cpp")],
    }
    for device, words in builds.items():
        command = [*compiler, "-Iinclude", f"-I{ROOT}/sdk", *words, "-o", f"{device}.so"]
        subprocess.run(command, cwd=folder, check=True)
    return {device: folder / f"{device}.so" for device in builds}
