"""Writes Whisper as two ONNX models.

The encoder gives the keys and values of each cross-attention, so they are made once for a sound.
The decoder takes them under the same names, and has a KV cache for its own tokens.
"""

from collections.abc import Mapping
from typing import Any

from onnx import TensorProto

from transformer import Transformer, Weights

KINDS = {"key": "k_proj", "value": "v_proj"}


class Whisper(Transformer):
    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        super().__init__(weights)
        count = config["decoder_attention_heads"]
        self.heads = {"q_num_heads": count, "kv_num_heads": count}
        self.heard = ["batch", count, config["max_source_positions"], config["d_model"] // count]
        self.constant("by_head", [0, 0, count, -1])
        self.constant("merged", [0, 0, -1])

    def parameters(self, name: str) -> tuple[str, str]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", name, x, *self.parameters(name))

    def gelu(self, x: str) -> str:
        return self.add("Gelu", f"{x}.gelu", x)

    def conv(self, x: str, name: str, stride: int) -> str:
        return self.gelu(
            self.add("Conv", name, x, *self.parameters(name), pads=[1, 1], strides=[stride])
        )

    def split_heads(self, x: str, result: str) -> str:
        split = self.add("Reshape", f"{x}.split", x, "by_head")
        return self.add("Transpose", result, split, perm=[0, 2, 1, 3])

    def self_attention(self, x: str, name: str, cache: int | None = None) -> str:
        y = self.norm(x, f"{name}_layer_norm")
        qkv = [self.linear(y, f"{name}.{part}_proj") for part in "qkv"]
        if cache is None:
            y = self.add("Attention", name, *qkv, **self.heads)
        else:
            y = self.causal_attention(name, qkv, cache, **self.heads)
        return self.add("Add", f"{name}.sum", x, self.linear(y, f"{name}.out_proj"))

    def cross_attention(self, x: str, name: str, layer: int) -> str:
        queries = self.linear(self.norm(x, f"{name}_layer_norm"), f"{name}.q_proj")
        heard = [self.input(f"heard.{layer}.{kind}", self.heard) for kind in KINDS]
        y = self.add("Attention", name, self.split_heads(queries, f"{name}.queries"), *heard)
        y = self.add("Transpose", f"{name}.by_token", y, perm=[0, 2, 1, 3])
        y = self.add("Reshape", f"{name}.merged", y, "merged")
        return self.add("Add", f"{name}.sum", x, self.linear(y, f"{name}.out_proj"))

    def mlp(self, x: str, name: str) -> str:
        y = self.gelu(self.linear(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self.add("Add", name, x, self.linear(y, f"{name}.fc2"))


def write_encoder(weights: Weights, config: Mapping[str, Any]) -> bytes:
    net = Whisper(weights, config)
    frames = 2 * config["max_source_positions"]
    x = net.input("input_features", ["batch", config["num_mel_bins"], frames])
    x = net.conv(net.conv(x, "model.encoder.conv1", 1), "model.encoder.conv2", 2)
    x = net.add("Transpose", "frames", x, perm=[0, 2, 1])
    x = net.add("Add", "placed", x, net.weight("model.encoder.embed_positions.weight"))
    for layer in range(config["encoder_layers"]):
        name = f"model.encoder.layers.{layer}"
        x = net.mlp(net.self_attention(x, f"{name}.self_attn"), name)
    x = net.norm(x, "model.encoder.layer_norm")
    for layer in range(config["decoder_layers"]):
        for kind, projection in KINDS.items():
            y = net.linear(x, f"model.decoder.layers.{layer}.encoder_attn.{projection}")
            net.output(net.split_heads(y, f"heard.{layer}.{kind}"), net.heard)
    return net.serialized("whisper-encoder")


def write_decoder(weights: Weights, config: Mapping[str, Any]) -> bytes:
    net = Whisper(weights, config)
    tokens = net.input("input_ids", ["batch", "tokens"], TensorProto.INT64)
    positions = net.input("position_ids", ["batch", "tokens"], TensorProto.INT64)
    x = net.embed(tokens, "model.decoder.embed_tokens")
    x = net.add("Add", "placed", x, net.embed(positions, "model.decoder.embed_positions"))
    for layer in range(config["decoder_layers"]):
        name = f"model.decoder.layers.{layer}"
        x = net.self_attention(x, f"{name}.self_attn", cache=layer)
        x = net.mlp(net.cross_attention(x, f"{name}.encoder_attn", layer), name)
    net.logits(net.norm(x, "model.decoder.layer_norm"), "model.decoder.embed_tokens")
    return net.serialized("whisper-decoder")
