"""A faulty config, or a call that does not suit one, is refused with the file, key and cause."""

import json

import pytest
import ridgeline as rl
from hf_configs import explain, small

TEXT = json.dumps(small(), indent=2)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.json"


def refusal(file, error=rl.ModelError):
    with pytest.raises(error) as caught:
        rl.explain(file, device="h100-sxm")
    assert str(file) in str(caught.value)
    return str(caught.value)


def renamed(key, name):
    return {name if each == key else each: value for each, value in small().items()}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            renamed("hidden_size", "hiden_size"),
            "'hiden_size' is not a known key; did you mean 'hid",
        ),
        (renamed("vocab_size", "vocab_szie"), "did you mean 'vocab_size'"),
        (renamed("vocab_size", "Vocab_Size"), "did you mean 'vocab_size'"),
        (renamed("model_type", "modeltype"), "did you mean 'model_type'"),
        (renamed("num_key_value_heads", "num_kv_heads"), "did you mean 'num_key_value_heads'"),
        (small(num_hidden_layer=2), "did you mean 'num_hidden_layers'"),
        (small(quantisation_config={}), "did you mean 'quantization_config'"),
        ({"model_type": "gemma3", "text_config": {"head_dims": 8}}, "'text_config.head_dims'"),
        (small(hidden_size=-256), "'hidden_size' must be a whole number from 1 to"),
        (small(hidden_size=256.5), "not 256.5"),
        (small(hidden_size="256"), "not the text '256'"),
        (small(hidden_size=None), "not null"),
        (small(hidden_size=float("nan")), "not valid JSON at 'hidden_size'"),
        (small(rope_theta=float("inf")), "not valid JSON at 'rope_theta'"),
        (small(rms_norm_eps=-1), "'rms_norm_eps' must be a number above 0"),
        (small(num_hidden_layers=10**9), "from 1 to 1024"),
        (small(num_key_value_heads=3), "does not divide the 8 attention heads"),
        (small(hidden_size=257), "give 'head_dim'"),
        (small(tie_word_embeddings="no"), "true or false"),
        (small("mixtral", num_experts_per_tok=9), "from 1 to 8, not 9"),
        (small("gemma2", layer_types=["full_attention"]), "1 entries for 4 layers"),
        (small("qwen3_moe", mlp_only_layers=[4]), "'mlp_only_layers[0]'"),
        (small(architectures=["Qwen2ForCausalLM"]), "make them agree"),
        ({"tokenizer_class": "x"}, "neither 'model_type' nor 'architectures'"),
        ([], "holds a list"),
    ],
)
def test_a_faulty_key(file, config, message):
    file.write_text(json.dumps(config))
    assert message in refusal(file)


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (small("mamba"), "mamba"),
        (small("gpt2", architectures=["GPT2LMHeadModel"]), "GPT2LMHeadModel"),
        (small(architectures=["LlamaForTokenClassification"]), "LlamaForTokenClassification"),
        (small(hidden_act="xielu"), "xielu"),
        (small(torch_dtype="float64"), "float64"),
        (small("qwen3", layer_types=["linear_attention"] * 4), "linear_attention"),
    ],
)
def test_what_is_unknown_is_refused_by_name(file, config, name):
    file.write_text(json.dumps(config))
    assert name in refusal(file, rl.UnsupportedError)


FAULTY_TEXTS = {
    "empty": (b"", "not valid JSON"),
    "cut short": (TEXT[:60].encode(), "line 4"),
    "trailing comma": (b'{"a": {"b": 1,}}', "after 'a.b'"),
    "overflow": (b'{"hidden_size": 1e999}', "at 'hidden_size'"),
    "repeated key": (b'{"a": {"b": 1, "b": 2}}', "'a.b' is given twice"),
    "not UTF-8": (b'{"name": "\xe9"}', "UTF-8"),
    "UTF-16": (TEXT.encode("utf-16"), "save it as UTF-8"),
    "deep": (b"[" * 100_000, "nests more than 64"),
    "long": (b'{"a": [' + b"0," * 1_000_001, "more than 1000000 values"),
}


@pytest.mark.parametrize("name", FAULTY_TEXTS)
def test_faulty_text(file, name):
    file.write_bytes(FAULTY_TEXTS[name][0])
    assert FAULTY_TEXTS[name][1] in refusal(file)


def test_a_missing_file(file):
    refusal(file, rl.InputError)


def test_files_as_they_are_saved_read_like_clean_ones(file):
    extras = {"_name_or_path": "ü/<b>", "pad_token_id": -1, "vocab_file": "v", "auto_map": {}}
    for text in ("\ufeff" + TEXT.replace("\n", "\r\n"), json.dumps(small(**extras))):
        file.write_bytes(text.encode())
        assert rl.explain(file, device="h100-sxm")["plan_id"] == explain(small())["plan_id"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"dims": {"sequence": 4}}, "no dimension 'sequence'.*'batch', 'context', 'tokens'"),
        ({"batch": 0}, "'batch' cannot be 0"),
        ({"context": 2**62}, "'context' cannot be"),
        ({"tokens": 9, "context": 8}, "cannot hold 9 new tokens"),
        ({"batch": 2, "shapes": {"input_ids": (3, 1)}}, "given as 2, but input"),
        ({"weights": "nvpf4"}, "did you mean 'nvfp4'"),
        ({"kv_cache": "q4_0"}, "kv_cache: there is no format 'q4_0'"),
        ({"device_count": 3}, "cannot be 3.*use one of 1, 2, 4, 8"),
        ({"device_count": 0}, "cannot be 0"),
        ({"device_count": "2"}, "device_count must be a whole number"),
        ({"outputs": ["logits"]}, "leave out 'outputs'"),
    ],
)
def test_a_call_that_does_not_suit(call, message):
    with pytest.raises(rl.InputError, match=message):
        explain(small(), **call)


@pytest.mark.parametrize("use", [rl.Session, rl.check, lambda path: rl.explain(path, measure=True)])
def test_a_config_cannot_be_run(file, use):
    file.write_text(TEXT)
    for path in (file, file.parent):
        with pytest.raises(rl.ModelError, match="config has no weights, so it can be explained"):
            use(path)
