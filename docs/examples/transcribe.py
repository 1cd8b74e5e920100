"""Prints what is said in a WAV file, with Whisper. Each half minute gives a line.

The folder has encoder.onnx, decoder.onnx and tokenizer.json, as `./dev demo transcribe` leaves
them. The encoder gives the keys and values of the sound, which the decoder reads at every step.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

import hexrun

Floats = NDArray[np.floating]

RATE, SECONDS = 16000, 30  # Whisper hears exactly this much at a time.
FRAME, HOP, BANDS = 400, 160, 80
MAX_TOKENS = 224


def resampled(block: Floats, rate: int) -> Floats:
    """Mixes the channels, pads to 30 seconds, and keeps the frequencies below 8 kHz."""
    spectrum = np.fft.rfft(block.mean(axis=1), SECONDS * rate)
    return np.fft.irfft(spectrum, SECONDS * RATE) * RATE / rate


def mel_filters() -> Floats:
    """Triangles of equal area on Slaney's scale, which is linear to 1 kHz and then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, BANDS + 2)[:, None]
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return np.asarray(triangles.clip(0) * 2 / (high - low))


def log_mel(sound: Floats) -> Floats:
    padded = np.pad(sound, FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:-1:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1])) ** 2
    levels = np.log10((mel_filters() @ power.T).clip(1e-10))
    return np.asarray((levels.clip(levels.max() - 8) + 4) / 4, np.float32)


def decode(stream: hexrun.Stream, tokenizer: CompiledTokenizer, heard: hexrun.Outputs) -> list[int]:
    def logits_after(*tokens: int) -> Floats:
        positions = np.arange(stream.length, stream.length + len(tokens))
        outputs = stream.run({"input_ids": [tokens], "position_ids": positions[None], **heard})
        return np.asarray(outputs["logits"][0, -1])

    def special(name: str) -> int:
        return int(tokenizer.encode(f"<|{name}|>", add_special_tokens=False).ids[0])

    stream.reset()
    # The first token names the language, or says that nobody speaks.
    logits = logits_after(special("startoftranscript"))
    if logits.argmax() == special("nocaptions"):
        return []
    language = special("en") + int(logits[special("en") : special("translate")].argmax())
    logits = logits_after(language, special("transcribe"), special("notimestamps"))
    end = special("endoftext")  # The tokens after this one are not text.
    tokens: list[int] = []
    while (token := int(logits[: end + 1].argmax())) != end and len(tokens) < MAX_TOKENS:
        tokens.append(token)
        logits = logits_after(token)
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("recording", type=Path)
    options = parser.parse_args()

    with options.recording.open("rb") as file, soundfile.SoundFile(file) as sound:
        encoder = hexrun.Session(options.model / "encoder.onnx", options.device)
        decoder = hexrun.Session(options.model / "decoder.onnx", options.device)
        stream = decoder.stream({"past_key_values.*": "present.*"})
        tokenizer = Tokenizer.from_file(options.model / "tokenizer.json").compile()
        while len(block := sound.read(SECONDS * sound.samplerate, always_2d=True)):
            features = log_mel(resampled(block, sound.samplerate))
            heard = encoder.run({"input_features": features[None]})
            print(tokenizer.decode(decode(stream, tokenizer, heard)).strip(), flush=True)


if __name__ == "__main__":
    try:
        main()
    except soundfile.LibsndfileError as error:
        sys.exit(f"transcribe: cannot read the recording: {error.error_string}")
    except (hexrun.Error, OSError) as error:
        sys.exit(f"transcribe: {error}")
