"""The readers and budgets of `./dev bench --gpu-compilers`, on short listings of each vendor's."""

from dataclasses import replace
from pathlib import Path

import pytest

from bench.gpu_compilers import adreno, amd, budgets, intel, mali, nvidia
from bench.gpu_compilers.compilers import Job
from bench.gpu_compilers.machine_code import (
    Compiled,
    CompileError,
    Instruction,
    Kind,
    Loop,
    main_loop,
)
from bench.gpu_compilers.variant import Variant

# In each listing, the loop loads twice, waits, and loads again. It has three multiplies, and one
# other instruction of the vector ALU.
AMD = """\
VGPRs: 80
Spilled SGPRs: 1
Spilled VGPRs: 2
Scratch size: 512
Subgroups per SIMD: 12
==== Assembly
BB0:
	v_mov_b32_e32 v1, 0                                  ; 7e020280
BB1:
	buffer_load_dword v2, v1, s[4:7], 0 offen            ; e0301000 80010201
	s_waitcnt vmcnt(1) lgkmcnt(0)                        ; bf8c0071
	buffer_load_dword v3, v1, s[4:7], 0 offen            ; e0301000 80010301
	s_waitcnt vmcnt(1)                                   ; bf8c3f71
	buffer_load_dword v4, v2, s[4:7], 0 offen            ; e0301000 80010402
	ds_read_b128 v[8:11], v1                             ; dbfc0000 08000001
	v_fmac_f32_e32 v5, v2, v8                            ; 560a1102
	(then repeated 1 times)
	v_dual_fmac_f32 v6, v3, v9 :: v_dual_mov_b32 v7, v2  ; c8101303 06060102
	s_cbranch_scc1 BB1                                   ; bf85fff0
	s_endpgm                                             ; bf810000

	(then repeated 4 times)
"""

ADRENO = """\
Max Waves Per Core: 12
Registers used: 20
STP Count: 1
LDP Count: 2
==== IR3 Assembly
; num_ubos: 0
mov.u32u32 r0.x, 0
l1:
(sy)isam.v.base0 (u32)(x)r1.x, r0.x, s#0, t#3
isam.v.base0 (u32)(x)r1.y, r0.y, s#0, t#3
(sy)(ss)add.u r0.z, r1.x, 4
isam.v.base0 (u32)(x)r1.z, r0.z, s#0, t#3
ldl.u32 r2.x, l[r0.x], 4
(rpt2)nop
(ss)(rpt2)mad.f32 r3.x, (r)r2.x, r1.y, (r)r3.x
br p0.y, #l1
end
"""

MALI = """\
SHADER-DB: MESA_SHADER_COMPUTE shader: 11 inst, 6 quadwords, 1 threads, 1 loops, 1:0 spills:fills
==== Assembly
   STORE.i32.force.slot1 @r0, thread_local_pointer.w0, offset:16

   LD_BUFFER.i32.unsigned.slot0.wait2 @r1, r0, 0x1000000
   LD_BUFFER.i32.unsigned.slot1.wait0 @r2, r0, 0x1000000
   LOAD.i32.unsigned.slot2 @r3, r4, offset:0
   FMA.f32 r5, r1, r1, r5
   FMA.f32 r6, r1, r1, r6
   FMA.f32 r39, r1, r1, r39
   IADD_IMM.i32 r0, ^r0, #0x4
   BRANCHZ.eq.reconverge r7.h0, offset:-8

   NOP.end
"""

INTEL = """\
SIMD width: 16
	PerThreadPrivateMemorySize= 64
==== Assembly
//.thread_config numGRF=128, numAcc=2, numSWSB=16
//.spill size 32
_0_1:
  send.dc1 (16|M0) r4 r2 null 0x0 0x02106E02 {@1,$1} // wr:1+0, rd:1; untyped surface read // $7
  sync.nop null {Compacted,$1.src} // $1
  send.dc1 (16|M0) r6 r2 null 0x0 0x02106E02 {$2} // wr:1+0, rd:1; untyped surface read // $8
  send.dc1 (16|M0) r8 r2 null 0x0 0x02406EFE {$3} // wr:1+0, rd:4; untyped surface read // $9
  mad (16|M0) r2.0<1>:d r4.0<8;1>:d r3.0<8;1>:d 66:w {$1.dst} // $10
  send.dc1 (16|M0) r9 r2 null 0x0 0x02106E02 {$4} // wr:1+0, rd:1; untyped surface read // $11
  mad (16|M0) r56.0<1>:f r3.0<8;1>:f r38.0<8;1>:f r17.0<1>:f {Compacted} // $12
  mad (16|M0) r58.0<1>:f r3.0<8;1>:f r38.0<8;1>:f r17.0<1>:f // $13
  mul (16|M0) r60.0<1>:f r3.0<8;1>:f r38.0<8;1>:f // $14
(W) add (1|M0) r3.0<1>:d r3.0<0;1,0>:d 1:w // $15
(~f1.0) while (16|M0) _0_1 // $16
"""

NVIDIA = """\
Workgroup size: 128
ptxas info    : Function properties for run
    8 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
ptxas info    : Used 96 registers, used 1 barriers, 6400 bytes smem
==== Assembly
.L_x_0:
  /*0000*/      LDG.E R4, [R80.64] ;       /* 0x0000080850047981 */
                                           /* 0x000ea8000c1e1b00 */
  /*0010*/  @P0 LDG.E R6, [R80.64+0x10] ;  /* 0x0000100850067981 */
                                           /* 0x000ee8000c1e1b00 */
  /*0020*/      IADD3 R2, R4, 0x4, RZ ;    /* 0x0000000404027810 */
                                           /* 0x004fe20007ffe0ff */
  /*0030*/      LDG.E R7, [R2.64] ;        /* 0x0000000802077981 */
                                           /* 0x000f28000c1e1b00 */
  /*0040*/      FFMA R8, R4, R4, R8 ;      /* 0x0000000404087223 */
                                           /* 0x000fe20000000008 */
  /*0050*/      FFMA R9, R4, R4, R9 ;      /* 0x0000000404097223 */
                                           /* 0x000fe20000000009 */
  /*0060*/      FMUL R10, R4, R4 ;         /* 0x00000004040a7220 */
                                           /* 0x000fe20000400000 */
  /*0070*/      UIADD3 UR4, UR4, 1, URZ ;  /* 0x0000000104047890 */
                                           /* 0x000fe2000fffe03f */
  /*0080*/ @!P1 BRA `(.L_x_0) ;            /* 0xffffff7000009947 */
                                           /* 0x000fea000383ffff */
"""

LISTINGS = [
    (amd, AMD, (80, 3, 12, 13)),
    (adreno, ADRENO, (80, 3, 12, 14)),
    (mali, MALI, (9, 1, 1, 10)),
    (intel, INTEL, (128, 96, 16, 11)),
    (nvidia, NVIDIA, (96, 8, 5, 9)),
]
VENDORS = ["amd", "adreno", "mali", "intel", "nvidia"]

MULTIPLY = Instruction(Kind.MULTIPLY)
ADD = Instruction(Kind.ARITHMETIC)
LOAD = Instruction(Kind.LOAD, counter="loads")
WAIT = Instruction(Kind.OTHER, waits=frozenset(["loads"]))
STORE = Instruction(Kind.STORE)
BARRIER = Instruction(Kind.BARRIER)

GEMM = Variant("gemm", "gemm_64x64", constants={"ARITHMETIC": 0})


def branch(target):
    return Instruction(Kind.OTHER, target=target)


def looping(*body, spills=0, occupancy=16):
    return Compiled(64, spills, occupancy, [*body, branch(0)], "")


@pytest.mark.parametrize(("vendor", "listing", "figures"), LISTINGS, ids=VENDORS)
def test_a_listing_is_read(vendor, listing, figures):
    compiled = vendor.parse(listing)
    assert (compiled.registers, compiled.spills, compiled.occupancy, compiled.size()) == figures
    loop = main_loop(compiled.instructions)
    assert (loop.multiply_share(), loop.count(Kind.LOAD), loop.late_loads()) == (0.75, 3, 1)


@pytest.mark.parametrize(("vendor", "listing"), [row[:2] for row in LISTINGS], ids=VENDORS)
def test_missing_figures_or_code_are_a_failure(vendor, listing):
    statistics, heading, code = listing.partition("====")
    for part in [statistics, heading + code]:
        with pytest.raises(CompileError):
            vendor.parse(part)


def test_shared_memory_limits_nvidias_occupancy():
    assert nvidia.warps_for_each_scheduler(32, 0, 128) == 12
    assert nvidia.warps_for_each_scheduler(32, 48 * 1024, 128) == 2


def test_the_main_loop_is_neither_an_outer_one_nor_the_epilogue():
    over_k = [LOAD, MULTIPLY, branch(1)]
    epilogue = [LOAD, MULTIPLY, MULTIPLY, STORE, branch(4)]
    assert main_loop([ADD, *over_k, *epilogue, branch(0)]).body == over_k


@pytest.mark.parametrize(
    ("body", "late"),
    [
        ([LOAD, LOAD, MULTIPLY, WAIT], 0),
        ([WAIT, LOAD, LOAD], 0),
        ([LOAD, WAIT, BARRIER, LOAD, WAIT, BARRIER], 0),
        ([LOAD, BARRIER, WAIT, LOAD], 1),
        ([LOAD, WAIT, LOAD, WAIT, LOAD], 2),
    ],
)
def test_a_load_is_late_after_a_wait_for_one_of_its_step(body, late):
    assert Loop(body).late_loads() == late


AT_THE_LIMIT = [LOAD, *[MULTIPLY] * 7, *[ADD] * 3, WAIT]


@pytest.mark.parametrize(
    ("family", "least"), [("polaris", 3), ("rdna2", 8), ("xe-lp", 16), ("arc", 16)]
)
def test_a_gemm_needs_its_familys_occupancy(family, least):
    assert budgets.faults(family, GEMM, looping(*AT_THE_LIMIT, occupancy=least)) == []
    (fault,) = budgets.faults(family, GEMM, looping(*AT_THE_LIMIT, occupancy=least - 1))
    assert "occupancy" in fault


@pytest.mark.parametrize(
    ("compiled", "words"),
    [
        (looping(*AT_THE_LIMIT, ADD), "under 70%"),
        (looping(*AT_THE_LIMIT, LOAD), "waits before 1"),
        (looping(ADD), "no loop"),
    ],
)
def test_only_an_fp32_gemm_has_budgets_for_its_loop(compiled, words):
    (fault,) = budgets.faults("adreno", GEMM, compiled)
    assert words in fault
    assert budgets.faults("adreno", replace(GEMM, constants={"ARITHMETIC": 1}), compiled) == []


def test_malis_compiler_may_wait_between_loads():
    assert budgets.faults("mali", GEMM, looping(*AT_THE_LIMIT, LOAD)) == []


def test_no_variant_may_spill():
    assert budgets.faults("arc", Variant("gemv", "gemv"), looping(ADD, spills=1)) == ["it spills"]


def test_a_bias_and_relu_must_be_short():
    variant = Variant("elementwise", "elementwise", models={budgets.BIAS_RELU})
    assert budgets.faults("rdna2", variant, looping(*[ADD] * 148)) == []
    (fault,) = budgets.faults("rdna2", variant, looping(*[ADD] * 149))
    assert "150 instructions" in fault


@pytest.mark.parametrize(
    ("command", "words"), [(["sleep", "60"], "within 0.5 s"), (["false"], "ended with 1")]
)
def test_a_compiler_that_hangs_or_fails_is_a_failure(tmp_path: Path, command, words):
    with pytest.raises(CompileError, match=words):
        Job(GEMM, None, tmp_path, timeout=0.5).run(*command)
