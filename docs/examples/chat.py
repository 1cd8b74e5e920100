"""Chats with SmolLM2. Each line of the standard input is a turn, and the KV cache holds the rest.

The folder has model.onnx and tokenizer.json, as `./dev demo chat` or an exporter leaves them.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer

import hexrun

SYSTEM = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
TURN = "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
CONTEXT = 8192  # The most tokens that the model was trained to see.


def next_token(stream: hexrun.Stream, tokens: list[int]) -> int:
    """Adds the tokens to the cache, and returns the likeliest one to follow them."""
    end = stream.length + len(tokens)
    inputs = {
        "input_ids": [tokens],
        "position_ids": np.arange(stream.length, end)[None],
        "attention_mask": np.ones((1, end), np.int64),
    }
    # Exporters differ in which of these their models take.
    outputs = stream.run({port.name: inputs[port.name] for port in stream.inputs})
    return int(outputs["logits"][0, -1].argmax())


def answer(
    stream: hexrun.Stream, tokenizer: CompiledTokenizer, question: str, limit: int
) -> Iterator[str]:
    prompt = tokenizer.encode(TURN.format(question)).ids
    if stream.length + len(prompt) + limit > CONTEXT:
        print("The conversation is too long for the model, and starts again.", file=sys.stderr)
        stream.reset()
    if stream.length == 0:
        prompt = tokenizer.encode(SYSTEM).ids + prompt
    if len(prompt) + limit > CONTEXT:
        sys.exit(f"A question and its answer must fit in {CONTEXT} tokens.")
    decoder = tokenizer.decode_stream(skip_special_tokens=True)
    token = next_token(stream, prompt)
    for _ in range(limit):
        if token == tokenizer.token_to_id("<|im_end|>"):
            return
        yield decoder.step(token) or ""  # A character may take several tokens.
        token = next_token(stream, [token])


def questions() -> Iterator[str]:
    while True:
        if line := input("> " if sys.stdin.isatty() else "").strip():
            yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", help="int8 is faster, and less exact")
    parser.add_argument("--max-tokens", type=int, default=256, help="the longest answer (256)")
    options = parser.parse_args()

    model = options.model / "model.onnx"
    session = hexrun.Session(model, options.device, precision=options.precision)
    stream = session.stream({"past_key_values.*": "present.*"})
    tokenizer = Tokenizer.from_file(options.model / "tokenizer.json").compile()
    for question in questions():
        for piece in answer(stream, tokenizer, question, options.max_tokens):
            print(piece, end="", flush=True)
        print(flush=True)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, KeyboardInterrupt):
        print(file=sys.stderr)
    except (hexrun.Error, OSError, UnicodeError) as error:
        sys.exit(f"chat: {error}")
