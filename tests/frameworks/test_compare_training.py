"""`ss.compare` between two steps of training."""

import copy

import pytest
import torch
from nets import assert_passes, blamed, decoders, loss_of, stepper, tokens
from torch.amp import GradScaler
from torch.optim import SGD, Adam, AdamW

import stagescope as ss


def steps(reference, port, **mixed):
    return stepper(reference, AdamW(reference.parameters())), stepper(
        port, AdamW(port.parameters(), foreach=True), **mixed
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_right_step_passes_and_is_undone(dtype):
    reference, port = decoders(dtype)
    before = copy.deepcopy(port.state_dict())
    optimizer = AdamW(port.parameters())
    result = ss.compare(steps(reference, port)[0], stepper(port, optimizer), tokens())
    assert_passes(result)
    stages = {row["stage"] for row in result.depth}
    assert {"step", "step/backward/Decoder/blocks.0/attention/q", "step/optimizer"} <= stages
    assert all(torch.equal(before[name], now) for name, now in port.state_dict().items())
    assert not optimizer.state
    assert all(parameter.grad is None for parameter in port.parameters())


def test_a_gradient_that_is_zero_in_exact_arithmetic_passes_in_bfloat16():
    def backward(model, dtype):
        return lambda x: model(x.to(dtype)).float().exp().mean().backward()

    reference = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 3), torch.nn.BatchNorm2d(32))
    port = copy.deepcopy(reference).bfloat16()
    images = torch.randn(8, 3, 12, 12)
    both = backward(reference, torch.float32), backward(port, torch.bfloat16)
    assert_passes(ss.compare(*both, images))
    port[0].bias.register_hook(lambda gradient: gradient + 0.01)
    assert blamed(ss.compare(*both, images)) == ["backward/Sequential/0"]


def test_a_wrong_derivative():
    class Activation(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return torch.nn.functional.silu(x)

        @staticmethod
        def backward(context, gradient):
            return gradient * context.saved_tensors[0].sigmoid()

    reference, port = decoders()
    port.blocks[1].mlp[1].forward = lambda input: Activation.apply(input)
    result = ss.compare(*steps(reference, port), tokens())
    assert (blamed(result), result.first.field) == (
        ["backward/Decoder/blocks.1/mlp/1"],
        "input.grad",
    )


def test_a_wrong_optimiser_in_a_later_step():
    reference, port = decoders()
    first = stepper(reference, AdamW(reference.parameters(), weight_decay=0.1))
    second = stepper(port, Adam(port.parameters(), weight_decay=0.1))
    assert blamed(ss.compare(first, second, tokens())) == ["optimizer"]
    first = stepper(reference, SGD(reference.parameters(), 0.1, momentum=0.9))
    second = stepper(port, SGD(port.parameters(), 0.1, momentum=0.8))
    result = ss.compare(lambda x: [first(x), first(x)], lambda x: [second(x), second(x)], tokens())
    assert (blamed(result), result.first.call) == (["optimizer"], 1)


@pytest.mark.parametrize("lacks", ["step", "backward", "gradient", "parameter", "schedule"])
def test_work_that_is_left_out_prevents_a_pass(lacks):
    def training(model, lacks):
        parameters = list(model.parameters())
        parameters[-1].requires_grad_(lacks != "gradient")
        optimizer = SGD(parameters[lacks == "parameter" :], 0.1)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 1 if lacks == "schedule" else 0.5)

        def step(batch):
            loss = loss_of(model, batch)
            if lacks != "backward":
                loss.backward()
            if lacks not in ("step", "backward"):
                optimizer.step()
                schedule.step()
            return loss

        return step

    reference, port = decoders()
    assert not ss.compare(training(reference, ""), training(port, lacks), tokens())


def test_a_wrong_loss():
    reference, port = decoders()
    result = ss.compare(
        lambda x: loss_of(reference, x), lambda x: 1.001 * loss_of(port, x), tokens()
    )
    assert (blamed(result), result.first.field) == ([""], "output")


def test_an_update_without_an_optimiser():
    def by_hand(model, rate):
        def step(batch):
            loss_of(model, batch).backward()
            for parameter in model.parameters():
                parameter.data -= rate * parameter.grad

        return step

    reference, port = decoders()
    assert ss.compare(by_hand(reference, 0.1), by_hand(port, 0.1), tokens()).verdict == "identical"
    assert blamed(ss.compare(by_hand(reference, 0.1), by_hand(port, 0.11), tokens())) == [""]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_gradients_are_compared_unscaled(dtype):
    reference, port = decoders()
    scaler = GradScaler("cpu", init_scale=1024)
    result = ss.compare(*steps(reference, port, scaler=scaler, dtype=dtype), tokens())
    assert_passes(result)
    assert "skipped" not in str(result)
    port.blocks[0].mlp[0].weight.register_hook(lambda gradient: 1.1 * gradient)
    result = ss.compare(*steps(reference, port, scaler=scaler, dtype=dtype), tokens())
    assert blamed(result) == ["backward/Decoder/blocks.0/mlp/0"]


def test_a_skipped_step_is_named():
    scaler = GradScaler("cpu", init_scale=2.0**26)
    result = ss.compare(*steps(*decoders(), scaler=scaler, dtype=torch.float16), tokens())
    assert_passes(result)
    assert "GradScaler skipped the step" in str(result)
    assert scaler.get_scale() == 2.0**26


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(use_reentrant):
    reference, port = decoders()
    for model in (reference, port):
        model.train().blocks[0].drop.p = 0.3
    port.checkpointing = {"use_reentrant": use_reentrant}
    assert_passes(ss.compare(*steps(reference, port), tokens()))
    port.checkpointing["preserve_rng_state"] = False
    result = ss.compare(*steps(reference, port), tokens())
    assert not result
    assert "the fault shows only in the untouched model" in str(result)
