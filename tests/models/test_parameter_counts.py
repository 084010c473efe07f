"""The figures that the quick tests of configs expect are those of `transformers`."""

import copy

import pytest

from tests.python.hf_configs import CONTEXT, KNOWN


def figures_of(settings):
    # Imported here, since other tests in this folder run without PyTorch.
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(**copy.deepcopy(settings))
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    decoder = getattr(model.model, "language_model", model.model)
    parameters = {*decoder.parameters(), *model.lm_head.parameters()}

    # Llama's code has no window, whatever its config says.
    window = None if config.model_type == "llama" else decoder.config.sliding_window
    kinds = getattr(decoder.config, "layer_types", ["sliding_attention"] * len(decoder.layers))
    limits = {"full_attention": CONTEXT, "sliding_attention": min(window or CONTEXT, CONTEXT)}
    positions = sum(limits[kind] for kind in kinds)
    return sum(parameter.numel() for parameter in parameters), positions


@pytest.mark.parametrize("name", KNOWN)
def test_parameters_and_windows(name):
    known = KNOWN[name]
    assert figures_of(known.config) == (known.parameters, known.cached_positions)
