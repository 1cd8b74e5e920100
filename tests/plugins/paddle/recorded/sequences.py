"""Ragged tensors, recurrent cells and decoders."""

import numpy as np

from recorded.case import Case, f32, i64, ragged, uniform, unit, whole

OFFSETS = [0, 2, 3, 6]
ROWS = ragged(uniform(6, 4), OFFSETS)
MASK = np.bool_([[1], [0], [1]])
PACKED = np.hstack([f32([-1, 2], [0, 4]), np.uint8([[9, 200, 7, 63], [0, 1, 255, 64]]).view("f4")])

RAGGED = [
    Case("sequence_concat", X=[ROWS, ragged(uniform(4, 4), [0, 1, 1, 4])]),
    Case("sequence_expand_as", X=uniform(3, 2), Y=ROWS),
    Case("sequence_reverse", "Y", X=ROWS),
    Case("sequence_reshape", X=ROWS, new_dim=2),
    Case("sequence_pad", "Out Length", X=ROWS, PadValue=f32(7), padded_length=-1),
    Case("sequence_pad", X=ROWS, PadValue=uniform(4), padded_length=4),
    Case("sequence_unpad", X=uniform(3, 4, 2), Length=i64(2, 4, 1)),
    Case("sequence_unpad", X=uniform(2, 3), Length=i64(2, 1)),
    *(Case("sequence_conv", X=ROWS, Filter=uniform(12, 2), contextLength=3, contextStart=start)
      for start in (-2, -1, 1)),
    Case("sequence_conv", X=ROWS, Filter=uniform(12, 2), PaddingData=uniform(2, 4),
         contextLength=3, contextStart=-1, paddingTrainable=True),
    Case("im2sequence", X=uniform(2, 2, 3, 4), kernels=[2, 3], strides=[2, 1],
         paddings=[1, 0, 0, 1]),
    *(Case("im2sequence", X=uniform(n, 2, 4, 5), Y=f32([5, 9], [8, 6])[:n], kernels=[2, 2],
           strides=[1, 2], paddings=[1, 0, 0, 1], out_stride=[2, 2]) for n in (1, 2)),
    Case("split_lod_tensor", "OutTrue OutFalse", X=ROWS, Mask=MASK, level=0),
    Case("split_lod_tensor", "OutTrue OutFalse", X=uniform(3, 2), Mask=MASK, level=0),
    Case("merge_lod_tensor", X=uniform(3, 2), Mask=MASK, InTrue=uniform(2, 2),
         InFalse=uniform(1, 2), level=0),
    Case("lookup_table_dequant", W=PACKED, Ids=i64([1], [0], [1]), padding_idx=-1),
]  # fmt: skip

LSTM = {"Input": ragged(uniform(6, 8), OFFSETS), "Weight": uniform(2, 8)}
GRU = {"Input": uniform(3, 6), "HiddenPrev": uniform(3, 2), "Weight": uniform(2, 6)}

CELLS = [
    Case("lstm", "Hidden Cell", Bias=uniform(1, 14), **LSTM),
    Case("lstm", "Hidden Cell", Bias=uniform(1, 8), H0=uniform(3, 2), C0=uniform(3, 2, seed=1),
         use_peepholes=False, is_reverse=True, **LSTM),
    Case("lstm", "Hidden Cell", Bias=uniform(1, 8), use_peepholes=False, cell_activation="relu",
         candidate_activation="sigmoid", **LSTM),
    Case("gru_unit", "Gate ResetHiddenPrev Hidden", Bias=uniform(1, 6), **GRU),
    Case("gru_unit", "Hidden", origin_mode=True, activation=3, gate_activation=2, **GRU),
]  # fmt: skip

BEAMS = [0, 2, 4], [0, 1, 2, 3, 4]
SEARCH = {
    "pre_ids": ragged(i64([1], [0], [3], [4]), *BEAMS), "pre_scores": ragged(-unit(4, 1), *BEAMS),
    "scores": ragged(unit(4, 3), *BEAMS), "level": 0, "beam_size": 2, "end_id": 0,
}  # fmt: skip
SELECTED = "selected_ids selected_scores parent_idx"
LABELS = i64(0, 1, 1, 0, 1, 2, 2, 0, 0, 3, 3, 3)

DECODERS = [
    Case("beam_search", SELECTED, ids=ragged(whole(4, 3, low=1), *BEAMS), **SEARCH),
    Case("beam_search", SELECTED, is_accumulated=False, **SEARCH),
    Case("gather_tree", Ids=whole(4, 2, 3), Parents=whole(4, 2, 3, low=0, high=3)),
    *(Case("viterbi_decode", "Scores Path", Input=uniform(3, 5, 4), Transition=uniform(4, 4),
           Length=i64(4, 1, 3), include_bos_eos_tag=tags) for tags in (False, True)),
    *(Case("ctc_align", "Output", Input=ragged(LABELS[:, None], [0, 7, 9, 12]), blank=0,
           merge_repeated=merge) for merge in (False, True)),
    Case("ctc_align", "Output OutputLength", Input=LABELS.reshape(2, 6), InputLength=i64([5], [6]),
         blank=1, padding_value=9),
]  # fmt: skip

CASES = [*RAGGED, *CELLS, *DECODERS]
