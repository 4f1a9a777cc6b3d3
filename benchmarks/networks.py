"""`stagescope.compare` on pretrained networks: what it finds, what it passes, and what it costs.

It needs the packages of `make extras` and `transformers`, and downloads two models.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import torch
import transformers
from llama_bugs import BUGS

import stagescope as ss

LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESNET = "microsoft/resnet-50"
TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def llama(dtype: Any = torch.float32, attention: str = "eager") -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(
        LLAMA, dtype=dtype, attn_implementation=attention
    ).eval()


def tokens(count: int) -> Any:
    text = (Path(__file__).parent.parent / "LICENSE").read_text()
    tokenizer = transformers.AutoTokenizer.from_pretrained(LLAMA)
    return tokenizer(" ".join(text.split()[:1500]), return_tensors="pt").input_ids[:, :count]


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any) -> Any:
        return self.model(x, **({} if x.is_floating_point() else {"use_cache": False})).logits


def decoding(model: Any, late: int = 0) -> Callable[[Any], Any]:
    @torch.no_grad()  # type: ignore[untyped-decorator]
    def decode(ids: Any) -> Any:
        start = ids.shape[1] - 3
        steps = [model(ids[:, :start])]
        for at in range(start, ids.shape[1]):
            cache, position = steps[-1].past_key_values, torch.tensor([[at + late]])
            steps.append(model(ids[:, at : at + 1], past_key_values=cache, position_ids=position))
        return torch.cat([step.logits for step in steps], 1)

    return decode  # type: ignore[no-any-return]


def exported(model: Any, x: Any, folder: str) -> str:
    torch.onnx.export(Logits(model).eval(), (x,), f"{folder}/model.onnx", verbose=False)
    return f"{folder}/model.onnx"


def score(name: str, result: ss.Diff, layer: str | None) -> bool:
    blamed = (result.first and result.first.stage) or ""
    is_right = bool(result) if layer is None else blamed.endswith(layer)
    print(f"  {'ok  ' if is_right else 'MISS'} {name}: {result.verdict} {blamed}", flush=True)
    return is_right


def llama_bugs(ids: Any) -> None:
    reference = llama()
    for name, dtype in TYPES.items():
        found = 0
        for number, (bug, plant) in enumerate(BUGS.items()):
            layer = plant(port := llama(dtype), 1 + 7 * number % 29)
            found += score(bug, ss.compare(reference, port, ids), layer)
        result = ss.compare(Logits(reference), decoding(llama(dtype), late=1), ids)
        found += score("cache position off by one", result, "LlamaForCausalLM/model")
        print(f"{name}: {found} of {len(BUGS) + 1} bugs at the exact layer")


def llama_ports(ids: Any, folder: str) -> Iterator[tuple[str, Any]]:
    yield "bfloat16", Logits(llama(torch.bfloat16))
    yield "bfloat16, with the rotary frequencies too", Logits(llama().bfloat16())
    yield "float16", Logits(llama(torch.float16))
    yield "sdpa", Logits(llama(attention="sdpa"))
    yield "sdpa in bfloat16", Logits(llama(torch.bfloat16, "sdpa"))
    yield (
        "autocast",
        torch.no_grad()(torch.autocast("cpu", torch.bfloat16)(Logits(llama()).forward)),
    )
    yield "cached decoding", decoding(llama(attention="sdpa"))
    yield "cached decoding in bfloat16", decoding(llama(torch.bfloat16, "sdpa"))
    yield "ONNX", exported(llama(), ids, folder)
    yield "compiled", torch.compile(Logits(llama()))
    yield "compiled in bfloat16", torch.compile(Logits(llama(torch.bfloat16)))


def llama_passes(ids: Any) -> None:
    reference = Logits(llama())
    with tempfile.TemporaryDirectory() as folder:
        for name, port in llama_ports(ids, folder):
            score(name, ss.compare(reference, port, ids), None)


def resnet_bugs(model: Any) -> Iterator[tuple[str, Any, str]]:
    def block(stage: int, number: int) -> tuple[Any, Any, str]:
        port = copy.deepcopy(model)
        layer = port.resnet.encoder.stages[stage].layers[number]
        return port, layer, f"stages.{stage}/layers.{number}"

    port, layer, path = block(1, 1)
    layer.layer[1].convolution.weight.data = layer.layer[1].convolution.weight.flip(2, 3)
    yield "flipped kernel", port, f"{path}/layer/1/convolution"
    port, layer, path = block(0, 2)
    layer.layer[1].convolution.padding_mode = "replicate"
    yield "other padding", port, f"{path}/layer/1/convolution"
    port, layer, path = block(2, 3)
    layer.layer[0].normalization.bias.data.zero_()
    yield "missing bias", port, f"{path}/layer/0/normalization"
    port, layer, path = block(2, 1)
    layer.layer[0].normalization.train()
    yield "statistics of the batch", port, f"{path}/layer/0/normalization"
    port, layer, path = block(3, 1)
    layer.activation = torch.nn.LeakyReLU()
    yield "leaky ReLU", port, f"{path}/activation"
    port, layer, path = block(1, 2)
    layer.layer[2].normalization.eps = 1e-3
    yield "epsilon of 1e-3", port, f"{path}/layer/2/normalization"
    port = copy.deepcopy(model)
    port.resnet.embedder.pooler = torch.nn.MaxPool2d(3, 2, ceil_mode=True)
    yield "pooling padded at one end", port, "embedder/pooler"


def resnet(_: Any) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(RESNET).eval()
    coarse = torch.randn(2, 3, 28, 28, generator=torch.manual_seed(0))
    images = torch.nn.functional.interpolate(coarse, 224, mode="bicubic")
    for name, dtype in TYPES.items():
        port = copy.deepcopy(model).to(dtype, memory_format=torch.channels_last)
        score(f"channels last in {name}", ss.compare(model, port, images), None)
        found = [
            score(bug, ss.compare(model, port.to(dtype), images), layer)
            for bug, port, layer in resnet_bugs(model)
        ]
        print(f"{name}: {sum(found)} of {len(found)} bugs at the exact layer")
    with tempfile.TemporaryDirectory() as folder:
        score("ONNX", ss.compare(Logits(model), exported(model, images, folder), images), None)
    score("compiled", ss.compare(model, torch.compile(copy.deepcopy(model)), images), None)


def megabytes(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


def cost_of(kind: str, ids: Any) -> None:
    """In a process of its own, since memory that was freed is not given back."""
    with tempfile.TemporaryDirectory() as folder:
        reference = Logits(llama())
        port = Logits(llama(torch.bfloat16) if kind == "bfloat16" else llama(attention="sdpa"))
        weights = sum(p.nbytes for m in (reference, port) for p in m.parameters()) / 2**20
        if kind == "ONNX":
            import onnxruntime

            port = onnxruntime.InferenceSession(exported(llama(), ids, folder))
            port.run(None, {"x": ids.numpy()})
        else:
            port = torch.compile(port) if kind == "compiled" else port
            torch.no_grad()(port)(ids)

        def seconds(work: Callable[[], object]) -> float:
            start = time.perf_counter()
            work()
            return time.perf_counter() - start

        forward = torch.no_grad()(lambda: reference(ids))
        forward()
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        ratios = [
            seconds(lambda: ss.compare(reference, port, ids))
            / median(seconds(forward) for _ in "123")
            for _ in range(4)
        ]
        memory = 1 + (megabytes("VmHWM") - before) / weights
    first, later = ratios[0], median(ratios[1:])
    print(f"  {kind}: {first:.1f} forward passes, then {later:.1f}; memory {memory:.2f}x")


def costs(ids: Any) -> None:
    for kind in ("bfloat16", "sdpa", "compiled", "ONNX"):
        words = [sys.executable, __file__, f"--tokens={ids.shape[1]}", f"--cost-of={kind}"]
        subprocess.run(words, check=True)


def main() -> None:
    parts = {"bugs": llama_bugs, "passes": llama_passes, "resnet": resnet, "costs": costs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--cost-of", help=argparse.SUPPRESS)
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    ids = tokens(given.tokens)
    if given.cost_of:
        return cost_of(given.cost_of, ids)
    for part in given.parts:
        print(part)
        parts[part](ids)


if __name__ == "__main__":
    main()
