"""Faults in the paths that watching turns off."""

import copy

import pytest
import torch
from nets import assert_passes, blamed, decoders, tokens
from torch import nn

import stagescope as ss

ONLY_THERE = "the fault shows only in the untouched model"


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()


def exchanging(right, wrong):
    def backend(graph, _):
        for node in graph.graph.nodes:
            if node.target is right:
                node.target, node.kwargs = wrong, {}
        graph.recompile()
        return graph

    return backend


def test_inductor_against_eager():
    reference, port = decoders()
    result = ss.compare(reference, torch.compile(port, fullgraph=True), tokens())
    assert result.verdict == "equivalent"
    assert "The untouched model's outputs were judged too" in str(result)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_fault_of_the_compiler_is_narrowed_to_its_layer(dtype):
    reference, port = decoders(dtype)
    backend = exchanging(nn.functional.silu, torch.tanh)
    result = ss.compare(reference, torch.compile(port, backend=backend, fullgraph=True), tokens())
    assert blamed(result) == ["blocks.0/mlp/1", "blocks.1/mlp/1"]
    assert ONLY_THERE in str(result)


@pytest.mark.parametrize("way", ["in place", "function"])
def test_other_ways_to_compile(way):
    reference, port = decoders()
    backend = exchanging(nn.functional.silu, torch.tanh)
    if way == "in place":
        port.compile(backend=backend)
    compiled = port if way == "in place" else torch.compile(lambda x: port(x), backend=backend)
    result = ss.compare(reference, compiled, tokens())
    assert not result
    assert ONLY_THERE in str(result)


def test_a_fault_of_a_compiled_model_itself_is_found_with_every_layer_watched():
    reference, port = decoders()
    port.blocks[1].norm2.epsilon = 1e-2
    result = ss.compare(reference, torch.compile(port, backend="eager"), tokens())
    assert blamed(result) == ["blocks.1/norm2"]
    assert ONLY_THERE not in str(result)


def encoders():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    reference = nn.Sequential(nn.Linear(32, 32), nn.TransformerEncoder(layer, 2)).eval()
    return reference, copy.deepcopy(reference)


def test_out_proj_is_a_layer():
    reference, port = encoders()
    assert_passes(ss.compare(reference, copy.deepcopy(port).bfloat16(), torch.randn(2, 9, 32)))
    port[1].layers[1].self_attn.out_proj.bias.data += 0.01
    result = ss.compare(reference, port, torch.randn(2, 9, 32))
    assert blamed(result) == ["1/layers.1/self_attn/out_proj"]
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_fault_that_only_the_fused_path_has():
    reference, port = encoders()
    # The fused path goes by a flag that is set when the layer is made.
    reference[1].layers[1] = nn.TransformerEncoderLayer(
        32, 4, 64, 0, "gelu", batch_first=True
    ).eval()
    port[1].layers[1].load_state_dict(reference[1].layers[1].state_dict())
    port[1].layers[1].activation = nn.functional.gelu
    result = ss.compare(reference, port, torch.randn(2, 9, 32))
    assert blamed(result) == ["1/layers.1"]
    assert ONLY_THERE in str(result)
