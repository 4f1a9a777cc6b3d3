"""Model-planted bugs of the kinds that ports have, for a Llama of Hugging Face's transformers.

Each changes a loaded model, and returns the end of the path of the layer that is then wrong.
"""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch
from transformers.models.llama import modeling_llama

Bug = Callable[[Any, int], str]
BUGS: dict[str, Bug] = {}


def planted(bug: Bug) -> Bug:
    BUGS[bug.__name__.replace("_", " ")] = bug
    return bug


def in_attention(model: Any, at: int, name: str, replacement: Any) -> str:
    attention = model.model.layers[at].self_attn
    forward = attention.forward

    def changed(*args: Any, **kwargs: Any) -> Any:
        with patch.object(modeling_llama, name, replacement):
            return forward(*args, **kwargs)

    attention.forward = changed
    return f"layers.{at}/self_attn"


@planted
def interleaved_rotary(model: Any, at: int) -> str:
    def rotate_pairs(x: Any) -> Any:
        return torch.stack((-x[..., 1::2], x[..., ::2]), dim=-1).flatten(-2)

    return in_attention(model, at, "rotate_half", rotate_pairs)


@planted
def rotary_in_the_other_direction(model: Any, at: int) -> str:
    rotate = modeling_llama.rotate_half
    return in_attention(model, at, "rotate_half", lambda x: -rotate(x))


@planted
def rotary_base_of_10000(model: Any, _: int) -> str:
    rotary = model.model.rotary_emb
    steps = torch.arange(len(rotary.inv_freq)) / len(rotary.inv_freq)
    rotary.inv_freq = (10000.0**-steps).to(rotary.inv_freq.dtype)
    return "rotary_emb"


@planted
def keys_one_position_late(model: Any, at: int) -> str:
    apply = modeling_llama.apply_rotary_pos_emb

    def late(q: Any, k: Any, cos: Any, sin: Any) -> Any:
        return apply(q, k, cos, sin)[0], apply(q, k, cos.roll(-1, 1), sin.roll(-1, 1))[1]

    return in_attention(model, at, "apply_rotary_pos_emb", late)


@planted
def grouped_heads_tiled(model: Any, at: int) -> str:
    return in_attention(model, at, "repeat_kv", lambda x, groups: x.repeat(1, groups, 1, 1))


@planted
def no_scale_in_attention(model: Any, at: int) -> str:
    model.model.layers[at].self_attn.scaling = 1.0
    return f"layers.{at}/self_attn"


@planted
def scale_of_63_for_64(model: Any, at: int) -> str:
    model.model.layers[at].self_attn.scaling = 63**-0.5
    return f"layers.{at}/self_attn"


@planted
def mask_one_too_wide(model: Any, at: int) -> str:
    attend = modeling_llama.eager_attention_forward

    def peek(module: Any, q: Any, k: Any, v: Any, mask: Any, **rest: Any) -> Any:
        return attend(module, q, k, v, mask.triu(2), **rest)

    return in_attention(model, at, "eager_attention_forward", peek)


def epsilon(model: Any, value: float) -> str:
    for module in model.modules():
        if hasattr(module, "variance_epsilon"):
            module.variance_epsilon = value
    return "layers.0/input_layernorm"


@planted
def epsilon_of_1e_6(model: Any, _: int) -> str:
    return epsilon(model, 1e-6)


@planted
def epsilon_of_1e_3(model: Any, _: int) -> str:
    return epsilon(model, 1e-3)


@planted
def norm_without_its_weight(model: Any, at: int) -> str:
    model.model.layers[at].post_attention_layernorm.weight.data.fill_(1)
    return f"layers.{at}/post_attention_layernorm"


@planted
def norm_that_subtracts_the_mean(model: Any, at: int) -> str:
    norm = model.model.layers[at].input_layernorm
    forward = norm.forward
    norm.forward = lambda hidden_states: forward(hidden_states - hidden_states.mean(-1, True))
    return f"layers.{at}/input_layernorm"


@planted
def gelu_for_silu(model: Any, at: int) -> str:
    model.model.layers[at].mlp.act_fn = torch.nn.GELU()
    return f"layers.{at}/mlp/act_fn"


@planted
def gate_and_up_exchanged(model: Any, at: int) -> str:
    mlp = model.model.layers[at].mlp
    mlp.forward = lambda x: mlp.down_proj(mlp.act_fn(mlp.up_proj(x)) * mlp.gate_proj(x))
    return f"layers.{at}/mlp"


@planted
def mlp_left_out(model: Any, at: int) -> str:
    model.model.layers[at].mlp.forward = torch.zeros_like
    return f"layers.{at}/mlp"


@planted
def weight_transposed(model: Any, at: int) -> str:
    weight = model.model.layers[at].self_attn.o_proj.weight
    weight.data = weight.data.T.contiguous()
    return f"layers.{at}/self_attn/o_proj"


@planted
def a_bias_left_over(model: Any, at: int) -> str:
    """The model has none to leave out."""
    projection = model.model.layers[at].self_attn.v_proj
    bias = 0.02 * torch.randn(projection.out_features, generator=torch.manual_seed(0))
    projection.bias = torch.nn.Parameter(bias.to(projection.weight.dtype))
    return f"layers.{at}/self_attn/v_proj"


@planted
def weights_of_the_layer_before(model: Any, at: int) -> str:
    layers = model.model.layers
    layers[at].mlp.down_proj.weight = layers[at - 1].mlp.down_proj.weight
    return f"layers.{at}/mlp/down_proj"


@planted
def embedding_scaled(model: Any, _: int) -> str:
    embedding = model.model.embed_tokens
    forward = embedding.forward
    embedding.forward = lambda input: forward(input) * embedding.embedding_dim**0.5
    return "embed_tokens"
