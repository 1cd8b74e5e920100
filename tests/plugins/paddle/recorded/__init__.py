"""Cases of one operator each, and the answers that Paddle gave to them."""

from pathlib import Path

from recorded import detection, layers, overrides, sequences, tensors

ANSWERS = Path(__file__).with_name("answers.npz")
CASES = [*tensors.CASES, *layers.CASES, *sequences.CASES, *detection.CASES, *overrides.CASES]
