"""`ss.compare` between two PyTorch models."""

import copy
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from nets import WIDTH, Cache, assert_passes, blamed, decoders, tokens
from torch import nn

import stagescope as ss

TYPES = [torch.float32, torch.bfloat16, torch.float16]


def test_a_copy_is_identical_and_nothing_is_left_or_changed():
    reference, port = decoders()
    call, random_state = nn.Module.__call__, torch.get_rng_state()
    result = ss.compare(reference, port, tokens())
    assert result.verdict == "identical"
    assert os.listdir() == []
    assert nn.Module.__call__ is call
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("is_fused", [False, True])
def test_a_right_port_passes(dtype, is_fused):
    reference, port = decoders(dtype)
    for block in port.blocks:
        block.attention.is_fused = is_fused
    assert_passes(ss.compare(reference, port, tokens()))
    assert_passes(ss.compare(port, reference, tokens()))


@pytest.mark.parametrize("dtype", TYPES)
def test_each_faulty_layer_is_named_and_no_other(dtype):
    reference, port = decoders(dtype)
    port.blocks[0].attention.scale *= 2
    port.blocks[0].mlp[1] = nn.GELU()
    port.blocks[1].attention.v.bias = None
    result = ss.compare(reference, port, tokens())
    assert blamed(result) == ["blocks.0/attention", "blocks.0/mlp/1", "blocks.1/attention/v"]
    assert "only the reference has the parameter bias" in str(result)
    assert (Path(result.first.file).name, result.first.field) == ("nets.py", "out.input")


def test_a_transposed_weight_is_named():
    reference, port = decoders()
    port.blocks[1].attention.k.weight.data = port.blocks[1].attention.k.weight.T.contiguous()
    result = ss.compare(reference, port, tokens())
    assert blamed(result) == ["blocks.1/attention/k"]
    assert "its parameter weight differs too: axes 0 and 1 are swapped" in str(result)


@pytest.mark.parametrize("is_called", [True, False])
def test_large_channels_do_not_hide_a_missing_mlp_in_bfloat16(is_called):
    reference, _ = decoders()
    reference.embed.weight.data[:, [3, 40]] *= 500
    reference.blocks[1].norm2.weight.data *= 80
    reference.blocks[1].norm2.weight.data[[3, 40]] = 0
    port = copy.deepcopy(reference).bfloat16()
    assert_passes(ss.compare(reference, port, tokens()))
    block = port.blocks[1]
    if is_called:
        block.mlp.forward = torch.zeros_like
    else:
        block.forward = lambda x, *rest: x + block.attention(block.norm1(x), *rest)
    expected = "blocks.1/mlp" if is_called else "blocks.1"
    assert blamed(ss.compare(reference, port, tokens())) == [expected]


@pytest.mark.parametrize("masked", [-np.inf, -1e9, -1e4, -65504, -777.0])
def test_any_mask_that_masks_passes(masked):
    reference, port = decoders()
    port.masked = masked
    assert_passes(ss.compare(reference, port, tokens()))


def test_a_mask_that_does_not_mask_is_wrong():
    reference, port = decoders()
    port.masked = -3.0
    result = ss.compare(reference, port, tokens())
    assert (blamed(result), result.first.field) == ([""], "blocks.0.mask")


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_under_autocast_each_layer_is_judged_in_the_type_that_it_computed_in(dtype):
    reference, port = decoders()
    mixed = torch.autocast("cpu", dtype)(lambda batch: port(batch))
    assert_passes(ss.compare(reference, mixed, tokens()))
    # A factor of 1.0005, which only float32 shows.
    port.blocks[0].norm1.epsilon = 1e-3
    assert blamed(ss.compare(reference, mixed, tokens())) == ["Decoder/blocks.0/norm1"]


def test_precision_that_is_lost_in_secret_is_a_finding_unless_it_is_declared():
    reference, port = decoders()
    port.head.forward = lambda input: reference.head.forward(input.bfloat16().float())
    assert blamed(ss.compare(reference, port, tokens())) == ["head"]
    assert_passes(ss.compare(reference, port, tokens(), precision="bfloat16"))


def decoding(model):
    def decode(batch):
        cache = Cache()
        steps = [model(batch[:, :20], 0, cache)]
        steps += [model(batch[:, at : at + 1], at, cache) for at in range(20, batch.shape[1])]
        return torch.cat(steps, 1)

    return decode


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_cached_decoding_against_a_full_pass(dtype):
    reference, port = decoders(dtype)
    result = ss.compare(reference, decoding(port), tokens())
    assert_passes(result)
    assert "without a partner" not in str(result)
    port.blocks[1].attention.late = 1
    result = ss.compare(reference, decoding(port), tokens())
    assert (blamed(result), result.first.call) == (["Decoder/blocks.1/attention"], 1)


def test_a_cache_is_an_output_of_the_layer_that_writes_it_and_the_callers_is_unchanged():
    reference, port = decoders()
    cache = Cache()
    with torch.no_grad():
        reference(tokens(), 0, cache)
    port.blocks[1].attention.late = 1
    result = ss.compare(reference, port, tokens(2), start=24, cache=cache)
    assert blamed(result) == ["blocks.1/attention"]
    assert "cache.keys.1" in [finding.field for finding in result.findings]
    assert cache.keys[1].shape[2] == 24


class Renamed(nn.Module):
    """The same function as `plain()`, in other layers."""

    def __init__(self, source):
        super().__init__()
        self.first, self.second, self.third = (copy.deepcopy(source[i]) for i in (0, 2, 4))
        self.squash = nn.Tanh()

    def forward(self, x):
        return self.third(self.squash(self.second(self.first(x).relu())))


def plain():
    sizes = [nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.Tanh()]
    return nn.Sequential(*sizes, nn.Linear(WIDTH, 10))


@pytest.mark.parametrize("dtype", TYPES[:2])
@pytest.mark.parametrize("bug", ["none", "bias", "transposed"])
def test_layers_of_other_names_pair_by_their_values(dtype, bug):
    reference = plain()
    port = Renamed(reference).to(dtype)
    if bug == "bias":
        port.second.bias = None
    if bug == "transposed":
        port.second.weight.data = port.second.weight.T.contiguous()
    result = ss.compare(reference, port, torch.randn(32, WIDTH))
    assert "0 = first" in str(result)
    if bug == "none":
        assert_passes(result)
    else:
        assert blamed(result) == ["second"]
        assert "the reference's is Sequential/2" in str(result)


def test_namesakes_that_mean_other_things_are_no_fault():
    reference = plain()
    port = copy.deepcopy(reference)
    order = torch.randperm(WIDTH)
    attention = decoders()
    for layer in (attention[1].blocks[0].attention.q, attention[1].blocks[0].attention.k):
        layer.weight.data *= -1
        layer.bias.data *= -1
    assert_passes(ss.compare(*attention, tokens(), stage="!q,!k"))
    port[2].weight.data, port[2].bias.data = port[2].weight[order], port[2].bias[order]
    port[4].weight.data = port[4].weight[:, order]
    assert_passes(ss.compare(reference, port, torch.randn(32, WIDTH)))


def test_layers_that_work_in_place():
    class Residual(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolve, self.norm = nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)
            self.activate = nn.ReLU(inplace=True)

        def forward(self, x):
            y = self.norm(self.convolve(x))
            y += x
            self.activate(y)
            return y

    reference = nn.Sequential(Residual(), Residual())
    port = copy.deepcopy(reference).to(torch.bfloat16, memory_format=torch.channels_last)
    with torch.inference_mode():
        assert_passes(ss.compare(reference, port, torch.randn(4, 8, 12, 12)))
    assert reference[0].norm.num_batches_tracked == 0


def test_dropout_draws_alike_in_both():
    reference, port = decoders(torch.float64)
    for model in (reference, port):
        model.train().blocks[0].drop.p = 0.5
    assert_passes(ss.compare(reference, port, tokens()))


def test_a_layer_that_is_not_reproducible_cannot_hide_a_fault():
    generator = torch.Generator()
    reference = lambda x: x + torch.randn(x.shape, generator=generator)  # noqa: E731
    assert not ss.compare(reference, lambda x: 2 * x, torch.randn(64, 64))


def test_a_result_that_only_one_returns_prevents_a_pass():
    x = torch.randn(8, 8)
    both, one = lambda x: {"a": x.exp(), "b": x.sin()}, lambda x: {"a": x.exp()}
    assert ss.compare(both, one, x).verdict == ss.compare(one, both, x).verdict == "incomplete"
    assert_passes(ss.compare(both, one, x, common=True))
    assert blamed(ss.compare(lambda x: (x.exp(), x.sin()), lambda x: (x.sin(), x.exp()), x)) == [""]
    assert ss.compare(torch.exp, lambda x: x.exp()[1:], x).first.causes == ["shape"]
    assert blamed(ss.compare(torch.exp, lambda x: x.exp().T, x)) == [""]
    for reshaped in (lambda x: x.exp().T, lambda x: x.exp().flatten()):
        assert "shape" in ss.compare(torch.exp, reshaped, x[:5]).first.causes
    assert not ss.compare(lambda x: (x.exp(), "cat"), lambda x: (x.exp(), "dog"), x)
    assert blamed(ss.compare(torch.exp, lambda x: x, x)) == [""]
    assert blamed(ss.compare(lambda x: x, torch.exp, x)) == [""]


def test_the_right_cells_in_another_shape_or_place_are_a_fault():
    model, x = plain(), torch.randn(32, WIDTH)
    assert not ss.compare(model, lambda x: model(x).flatten(), x)
    assert_passes(ss.compare(model, lambda x: torch.cat([model(x[:16]), model(x[16:])]), x))
    assert not ss.compare(model, lambda x: torch.cat([model(x[:16]), model(x[:16])]), x)


def test_a_wrong_array_is_blamed_on_its_maker_though_one_reader_ignores_it():
    class Ignore(nn.Module):
        def forward(self, x, positions):
            return x

    class Positioned(nn.Module):
        def __init__(self, start):
            super().__init__()
            self.start, self.embed, self.ignore = start, table, Ignore()

        def forward(self, x):
            positions = self.start + torch.arange(len(x))
            return self.ignore(x + self.embed(positions), positions)

    table = nn.Embedding(40, WIDTH)
    result = ss.compare(Positioned(0), Positioned(1), torch.randn(32, WIDTH))
    assert [finding.field for finding in result.findings] == ["embed.input"]


def test_frequencies_that_were_cast_with_the_weights_are_named():
    class Rotary(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("frequencies", 0.9 ** torch.arange(32))

        def forward(self, positions):
            return (positions[:, None] * self.frequencies.float()).cos()

    result = ss.compare(Rotary(), Rotary().bfloat16(), torch.arange(512))
    assert not result
    assert "the port has Rotary frequencies in bfloat16" in str(result)


def test_agreeing_layers_give_no_pass_unless_the_results_were_compared():
    class Box:
        def __init__(self, **arrays):
            vars(self).update(arrays)

    model, x = plain(), torch.randn(32, WIDTH)
    assert_passes(ss.compare(lambda x: Box(a=model(x)), lambda x: Box(b=model(x)), x))
    assert not ss.compare(lambda x: Box(a=model(x)), lambda x: Box(b=-model(x)), x)
    assert not ss.compare(model, lambda x: model(x) is None or None, x)
    with pytest.raises(ss.Error, match="nothing to hold the port to"):
        ss.compare(lambda x: {model(x).sum().item()}, lambda x: {-model(x).sum().item()}, x)


def test_a_skipped_layer_is_not_blamed_on_the_next():
    reference = plain()[:3]
    result = ss.compare(reference, lambda x: reference[2](reference[0](x)), torch.randn(32, WIDTH))
    assert (blamed(result), result.first.field) == ([""], "Linear.input")


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_an_activation_that_cancels_in_its_tail_is_no_fault(dtype):
    def gelu(x):
        return 0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x**3)))

    x = 1.5 * torch.randn(64, 512)
    assert_passes(ss.compare(gelu, lambda x: gelu(x.to(dtype)), x))
    assert not ss.compare(gelu, lambda x: nn.functional.silu(x.to(dtype)), x)


@pytest.mark.filterwarnings("ignore")
def test_a_norm_that_is_folded_into_its_convolution_and_a_scripted_model():
    reference = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
    reference(images := 1 + torch.randn(4, 3, 12, 12))
    port = copy.deepcopy(reference.eval())
    port[0], port[1] = nn.utils.fuse_conv_bn_eval(port[0], port[1]), nn.Identity()
    assert_passes(ss.compare(reference, port, images))
    assert_passes(ss.compare(reference, torch.jit.script(reference), images))


@pytest.mark.parametrize("dtype", TYPES[:2])
def test_rows_of_padding_hold_anything_unless_they_are_returned(dtype):
    reference, port = (model.blocks[0] for model in decoders(dtype))
    port.attention.is_fused = True
    hidden = torch.ones(12, 12, dtype=torch.bool).triu(1) | (torch.arange(12) < 3)

    def from_row(first, block):
        own = block.norm1.weight.dtype
        mask = torch.zeros(12, 12, dtype=own).masked_fill(hidden, torch.finfo(own).min)
        return lambda x: block(x.to(own), mask)[:, first:]

    x = torch.randn(2, 12, WIDTH)
    result = ss.compare(from_row(3, reference), from_row(3, port), x)
    assert_passes(result)
    assert "change no bit of the results" in str(result)
    assert not ss.compare(from_row(2, reference), from_row(2, port), x)
    port.attention.scale *= 1.5
    assert not ss.compare(from_row(3, reference), from_row(3, port), x)


def test_a_last_step_that_is_missing_is_a_fault():
    reference = nn.Sequential(plain(), nn.Softmax(-1))
    assert not ss.compare(reference, reference[:1], torch.randn(32, WIDTH))


def test_an_exception_of_the_model_comes_through():
    reference, port = decoders()
    port.head.forward = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        ss.compare(reference, port, tokens())
    assert ss.compare(reference, reference, tokens()).verdict == "identical"


def test_the_figures_are_those_that_numpy_gives():
    reference, port = decoders(torch.bfloat16)
    result = ss.compare(reference, port, tokens())
    with torch.no_grad():
        expected, got = (model(tokens()).double() for model in (reference, port))
    divergences = (expected.softmax(-1) * (expected.log_softmax(-1) - got.log_softmax(-1))).sum(-1)
    (logits,) = result.logits
    assert logits["kl"] == pytest.approx(divergences.mean().item(), rel=1e-6)
    assert logits["max_kl"] == pytest.approx(divergences.max().item(), rel=1e-6)
    assert logits["top1"] == (expected.argmax(-1) == got.argmax(-1)).double().mean().item()
    rows = {row["stage"]: row for row in result.depth}
    total = (got - expected).abs().mean() / expected.abs().mean()
    assert rows["Decoder/head"]["unisolated"] == pytest.approx(total.item())
    table = reference.embed.weight[tokens()].double()
    rounding = (table.bfloat16() - table).abs().mean() / table.abs().mean()
    assert rows["Decoder/embed"]["error"] == pytest.approx(rounding.item())
    assert all(row["error"] < row["noise"] for row in rows.values())


def test_names_stay_text_in_a_notebook():
    reference = nn.Sequential()
    reference.add_module("<b>&", nn.Linear(8, 8))
    page = ss.compare(reference, copy.deepcopy(reference).half(), torch.randn(8, 8))._repr_html_()
    assert "<b>" not in page
    assert "Sequential/<b>&" in "".join(ElementTree.fromstring(f"<p>{page}</p>")[0].itertext())


def test_each_kept_trace_has_the_source_of_its_own_model():
    class Right(nn.Module):
        def forward(self, x):
            return x * 2

    class Wrong(nn.Module):
        def forward(self, x):
            return x * 3

    models = [nn.Sequential(nn.Tanh(), kind()) for kind in (Right, Wrong)]
    ss.compare(*models, torch.randn(8, 8), keep="kept")
    for name, kind in {"reference": Right, "port": Wrong}.items():
        call = ss.open(f"kept/{name}.trace").call("Sequential/1")
        assert call.line == kind.forward.__code__.co_firstlineno


def test_kept_traces_give_the_same_verdict():
    reference, port = decoders(torch.bfloat16)
    port.blocks[1].attention.v.bias = None
    result = ss.compare(reference, port, tokens(), keep="kept")
    again = ss.diff("kept/reference.trace", "kept/port.trace", depth=True)
    assert (again.verdict, blamed(again)) == (result.verdict, ["blocks.1/attention/v"])
    assert [row["noise"] for row in again.depth] == [row["noise"] for row in result.depth]
    command = Path(ss.__file__).parent / "bin" / "stagescope"
    subprocess.run([command, "verify", "kept/port.trace"], check=True)
    with pytest.raises(ss.Error, match="is there already"):
        ss.compare(reference, port, tokens(), keep="kept")
