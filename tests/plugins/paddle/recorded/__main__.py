"""Runs the cases in Paddle, and stores its answers."""

import numpy as np
import paddle
from paddle.base import core
from paddle.base.framework import OpProtoHolder

from recorded import ANSWERS, CASES


def run(case):
    program, feeds = paddle.static.Program(), {}
    block = program.global_block()

    def feed(given):
        name, array = f"x{len(feeds)}", given.array
        feeds[name] = core.LoDTensor()
        feeds[name].set(array, paddle.CPUPlace())
        feeds[name].set_lod(list(given.lod))
        return block.create_var(
            name=name, shape=array.shape, dtype=array.dtype, lod_level=len(given.lod)
        )

    inputs = {slot: list(map(feed, items)) for slot, items in case.inputs.items()}
    wanted = [block.create_var(dtype="float32") for _ in case.outputs]
    outputs = {}
    for slot, variable in zip(case.outputs, wanted, strict=True):
        outputs.setdefault(slot, []).append(variable)
    for slot in OpProtoHolder.instance().get_op_proto(case.kind).outputs:
        updated = inputs.get(slot.name[:-3]) if slot.name in ("MeanOut", "VarianceOut") else None
        outputs.setdefault(slot.name, updated or [block.create_var(dtype="float32")])
    block.append_op(type=case.kind, inputs=inputs, outputs=outputs, attrs=dict(case.attributes))
    executor = paddle.static.Executor(paddle.CPUPlace())
    return executor.run(program, feed=feeds, fetch_list=wanted, return_numpy=False)


paddle.enable_static()
answers = {}
for case in CASES:
    print(case.name, flush=True)
    for index, tensor in enumerate(run(case)):
        answers[f"{case.name}.{index}"] = np.array(tensor)
        for level, offsets in enumerate(tensor.lod()):
            answers[f"{case.name}.{index}.lod{level}"] = np.int64(offsets)
np.savez_compressed(ANSWERS, **answers)
