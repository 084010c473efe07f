"""Configs of each architecture, with what `transformers` makes of them.

tests/models/test_parameter_counts.py holds these figures to that library, and the quick tests hold
Ridgeline to them.
"""

import json
from typing import NamedTuple

import ridgeline as rl


class Known(NamedTuple):
    config: dict
    parameters: int
    cached_positions: int  # Over all layers, at CONTEXT.


CONTEXT = 10_000


def decoder(model_type, layers, width, heads, key_heads, inner, vocabulary, **others):
    return {
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "intermediate_size": inner,
        "vocab_size": vocabulary,
        "max_position_embeddings": 131072,
        "torch_dtype": "bfloat16",
    } | others


def small(model_type="llama", **others):
    return decoder(model_type, 4, 256, 8, 2, 512, 1000) | others


LLAMA_8B = decoder("llama", 32, 4096, 32, 8, 14336, 128256, architectures=["LlamaForCausalLM"])
LLAMA_70B = decoder("llama", 80, 8192, 64, 8, 28672, 128256)
MIXTRAL = decoder("mixtral", 32, 4096, 32, 8, 14336, 32000, num_local_experts=8)
SLIDING = {"use_sliding_window": True, "sliding_window": 100}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 64}

KNOWN = {
    "llama-8b": Known(LLAMA_8B, 8_030_261_248, 320_000),
    "llama-70b": Known(LLAMA_70B, 70_553_706_496, 800_000),
    "llama-tied": Known(
        small(tie_word_embeddings=True, head_dim=64, sliding_window=9), 3_141_888, 40_000
    ),
    "llama-biases": Known(small(attention_bias=True, mlp_bias=True), 2_750_208, 40_000),
    "mistral-no-window": Known(
        small("mistral", sliding_window=None, head_dim=48), 3_070_208, 40_000
    ),
    "mixtral-8x7b": Known(MIXTRAL, 46_702_792_704, 320_000),
    "qwen2-unused-window": Known(
        small("qwen2", sliding_window=9, max_window_layers=1), 2_744_064, 40_000
    ),
    "qwen2-window": Known(small("qwen2", **SLIDING, max_window_layers=1), 2_744_064, 10_300),
    "qwen3-biases": Known(
        small("qwen3", attention_bias=True, tie_word_embeddings=True), 4_460_800, 40_000
    ),
    "qwen2-moe": Known(
        small("qwen2_moe", **EXPERTS, **SLIDING, max_window_layers=2, mlp_only_layers=[2]),
        15_430_656,
        30_100,
    ),
    "qwen3-moe": Known(
        small("qwen3_moe", **EXPERTS, **SLIDING, decoder_sparse_step=2), 2_549_248, 400
    ),
    "phi3-window": Known(
        small("phi3", sliding_window=2047, partial_rotary_factor=0.75, pad_token_id=0),
        2_742_528,
        8_188,
    ),
    "gemma2-untied": Known(small("gemma2", tie_word_embeddings=False), 7_332_096, 28_192),
    "gemma3-pattern": Known(small("gemma3_text", sliding_window_pattern=3), 7_078_144, 22_288),
    "gemma3-layer-types": Known(
        small("gemma3_text", layer_types=["full_attention"] * 3 + ["sliding_attention"]),
        7_078_144,
        34_096,
    ),
    "gemma3-nested": Known(
        {
            "model_type": "gemma3",
            "text_config": {"hidden_size": 2560, "num_hidden_layers": 34, "sliding_window": 1024},
            "vision_config": {"hidden_size": 48, "num_hidden_layers": 1},
        },
        3_612_876_288,
        79_696,
    ),
    # Every size at its default.
    "llama": Known({"model_type": "llama"}, 6_738_415_616, 320_000),
    "mistral": Known({"model_type": "mistral"}, 7_241_732_096, 131_072),
    "mixtral": Known({"model_type": "mixtral"}, 46_702_792_704, 320_000),
    "qwen2": Known({"model_type": "qwen2"}, 12_049_846_272, 320_000),
    "qwen3": Known({"model_type": "qwen3"}, 12_049_461_248, 320_000),
    "qwen2_moe": Known({"model_type": "qwen2_moe"}, 14_315_784_192, 240_000),
    "qwen3_moe": Known({"model_type": "qwen3_moe"}, 15_350_731_776, 240_000),
    "phi3": Known({"model_type": "phi3"}, 3_821_079_552, 320_000),
    "gemma2": Known({"model_type": "gemma2"}, 2_614_341_888, 183_248),
    "gemma3_text": Known({"model_type": "gemma3_text"}, 2_628_658_432, 130_112),
}


def explain(config, device="h100-sxm", **call):
    """Takes the dimensions as keywords too."""
    dims = {name: call.pop(name) for name in ("batch", "tokens", "context") if name in call}
    return rl.explain(json.dumps(config).encode(), device=device, **{"dims": dims} | call)


def section(config, **call):
    return explain(config, **call)["language_model"]


def step(report, node):
    (found,) = (each for each in report["steps"] if node in each["nodes"] and each["flops"])
    return found
