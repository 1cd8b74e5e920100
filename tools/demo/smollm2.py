"""Writes SmolLM2, which has Llama's architecture, as an ONNX model with a KV cache."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto

from transformer import Transformer, Weights


class Llama(Transformer):
    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        super().__init__(weights)
        self.epsilon = config["rms_norm_eps"]
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        size = config["hidden_size"] // self.heads
        speeds = float(config["rope_theta"]) ** -(np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(config["max_position_embeddings"]), speeds)
        self.constant("cosines", np.cos(angles).astype(np.float32))
        self.constant("sines", np.sin(angles).astype(np.float32))

    def norm(self, x: str, name: str) -> str:
        scale = self.weight(f"{name}.weight")
        return self.add("RMSNormalization", name, x, scale, epsilon=self.epsilon)

    def turned(self, x: str, heads: int) -> str:
        tables = ["cosines", "sines", "position_ids"]
        return self.add("RotaryEmbedding", f"{x}.turned", x, *tables, num_heads=heads)

    def attention(self, x: str, name: str, layer: int) -> str:
        q, k, v = (self.linear(x, f"{name}.{part}_proj") for part in "qkv")
        qkv = self.turned(q, self.heads), self.turned(k, self.kv_heads), v
        heads = {"q_num_heads": self.heads, "kv_num_heads": self.kv_heads}
        return self.linear(self.causal_attention(name, qkv, layer, **heads), f"{name}.o_proj")

    def mlp(self, x: str, name: str) -> str:
        gate = self.linear(x, f"{name}.gate_proj")
        silu = self.add("Mul", f"{name}.silu", gate, self.add("Sigmoid", f"{name}.sigmoid", gate))
        gated = self.add("Mul", name, silu, self.linear(x, f"{name}.up_proj"))
        return self.linear(gated, f"{name}.down_proj")


def write_smollm2(weights: Weights, config: Mapping[str, Any]) -> bytes:
    net = Llama(weights, config)
    tokens = net.input("input_ids", ["batch", "tokens"], TensorProto.INT64)
    net.input("position_ids", ["batch", "tokens"], TensorProto.INT64)
    x = net.embed(tokens, "model.embed_tokens")
    for layer in range(config["num_hidden_layers"]):
        name = f"model.layers.{layer}"
        y = net.attention(net.norm(x, f"{name}.input_layernorm"), f"{name}.self_attn", layer)
        x = net.add("Add", f"{name}.attended", x, y)
        y = net.mlp(net.norm(x, f"{name}.post_attention_layernorm"), f"{name}.mlp")
        x = net.add("Add", name, x, y)
    net.logits(net.norm(x, "model.norm"), "model.embed_tokens")
    return net.serialized("smollm2")
