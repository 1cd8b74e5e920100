"""What the compiled variants must achieve. docs/internals/gpu-compilers.md states the same."""

from .machine_code import Compiled, main_loop
from .variant import Variant

MIN_GEMM_OCCUPANCY = {"polaris": 3, "rdna2": 8, "xe-lp": 16, "arc": 16}
MIN_MULTIPLY_SHARE = 0.7
SERIALISES_LOADS = {"mali"}  # Its compiler waits between loads from buffers, in any shader.
BIAS_RELU = "bias-relu"  # The network whose one variant must have fewer instructions than:
BIAS_RELU_INSTRUCTIONS = {"rdna2": 150}


def gemm_faults(family: str, variant: Variant, compiled: Compiled) -> list[str]:
    found = []
    if compiled.occupancy < (least := MIN_GEMM_OCCUPANCY.get(family, 0)):
        found.append(f"its occupancy is {compiled.occupancy}, and must be at least {least}")
    loop = main_loop(compiled.instructions)
    if loop is None:
        return [*found, "it has no loop that loads and multiplies"]
    if (share := loop.multiply_share()) < MIN_MULTIPLY_SHARE:
        found.append(f"multiplies are {share:.1%} of its loop, under {MIN_MULTIPLY_SHARE:.0%}")
    if family not in SERIALISES_LOADS and (late := loop.late_loads()):
        found.append(f"it waits before {late} of a step's loads")
    return found


def faults(family: str, variant: Variant, compiled: Compiled) -> list[str]:
    """Returns a phrase for each budget that the variant is past."""
    found = ["it spills"] if compiled.spills else []
    if variant.is_fp32_gemm():
        found += gemm_faults(family, variant, compiled)
    limit = BIAS_RELU_INSTRUCTIONS.get(family)
    if BIAS_RELU in variant.models and limit is not None and compiled.size() >= limit:
        found.append(f"a bias and ReLU take {compiled.size()} instructions, not under {limit}")
    return found
