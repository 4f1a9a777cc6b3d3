"""Records a module's backward pass as a call, through hooks on the autograd graph.

PyTorch's own module hooks refuse in-place operations and see no nested containers. A hook on an
input tensor would give the gradient summed over all its readers, and so blame the wrong one.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch

from stagescope import _unmarked
from stagescope._cuda import is_on_cuda
from stagescope._record import Stage, is_recording
from stagescope._tensors import Named, autocast_type, follow_stream, mark
from stagescope._training import recorded_scale

_KEY = "stagescope"


class _Pass(threading.local):
    """The backward pass under way on this thread."""

    def __init__(self) -> None:
        self.stage: Stage | None = None
        self.begun: list[Backward] = []
        self._took_threads = False

    def begin(self) -> Stage:
        if self.stage is None:
            self.stage = _unmarked.begin("backward")
            torch.autograd.Variable._execution_engine.queue_callback(self.end)
        return self.stage

    def end(self, failed: bool = False) -> None:
        for call in reversed(self.begun):
            call.end(failed)
        self.begun.clear()
        if self.stage is not None:
            _unmarked.end(self.stage, failed)
        self.stage = None

    def keep_on_this_thread(self) -> None:
        """On autograd's thread for a device, the pass would be outside the open stages."""
        self._took_threads |= torch.autograd.is_multithreading_enabled()
        torch.autograd.set_multithreading_enabled(False)

    def give_back_threads(self) -> None:
        if self._took_threads:
            torch.autograd.set_multithreading_enabled(True)
        self._took_threads = False


current_pass = _Pass()


class Backward:
    """The backward pass of one forward call. The graph's hooks keep it alive."""

    def __init__(self, name: str, parent: Backward | None, inputs: Named) -> None:
        self._name = name
        self._parent = parent
        self._precision = autocast_type()
        self._stage: Stage | None = None
        self._gradients: dict[str, Any] = {}
        self._on_device: Named = []
        self._exits = 0
        self._waiting = 0
        self._saved = [(name, x.detach(), x._version) for name, x in inputs if not x.is_inference()]
        self._order = [name for name, _ in inputs]
        # Taken now, since an in-place operation gives its tensor another node.
        edges = ((name, torch.autograd.graph.get_gradient_edge(x)) for name, x in _graded(inputs))
        self._entries = {(edge.node, edge.output_nr): name for name, edge in edges}
        self._first_node = torch.autograd._get_sequence_nr()

    def attach(self, outputs: Named) -> None:
        entries, self._entries = self._entries, {}
        nodes = []
        for name, tensor in _graded(outputs):
            if is_on_cuda(tensor):
                current_pass.keep_on_this_thread()
                self._on_device = [(name, tensor.new_empty(0))]
            node = tensor.grad_fn
            if node is None or (node, tensor.output_nr) in entries:
                continue
            if _KEY not in node.metadata:
                node.metadata[_KEY] = []
                node.register_prehook(partial(_deliver, node.metadata[_KEY]))
            # A module returns after those inside it, and its backward call begins before theirs.
            node.metadata[_KEY].insert(0, (self, name, tensor.output_nr))
            nodes.append(node)
        seen = set(nodes)
        for node in (nodes := list(dict.fromkeys(nodes))):
            leaving = []
            for position, edge in enumerate(node.next_functions):
                if edge[0] is None:
                    continue
                if edge in entries or not self._made(edge[0]):
                    leaving.append((position, entries.get(edge)))
                elif edge[0] not in seen:
                    seen.add(edge[0])
                    nodes.append(edge[0])
            if leaving:
                self._exits += 1
                node.register_hook(partial(self._collect, leaving))

    def _made(self, node: Any) -> bool:
        return not hasattr(node, "variable") and node._sequence_nr() >= self._first_node

    def begin(self) -> Stage:
        if self._stage is None:
            around = self._parent.begin() if self._parent else current_pass.begin()
            self._stage = _unmarked.begin(self._name, around)
            follow_stream(self._stage, self._on_device)
            self._waiting = self._exits
            current_pass.begun.append(self)
            # What the gradients are computed from, unless it has been overwritten since.
            saved = ((n, x) for n, x, at in self._saved if x._version == at)
            mark(self._stage.input, saved, self._precision)
        return self._stage

    def take_gradient(self, name: str, gradient: Any) -> None:
        named = [(f"{name}.grad", gradient)]
        mark(self.begin().input, named, self._precision, recorded_scale.of_loss)

    def _collect(self, leaving: list[tuple[int, str | None]], gradients: Any, _: Any) -> None:
        if self._stage is None:
            return
        for position, name in leaving:
            if name is not None and (gradient := gradients[position]) is not None:
                earlier = self._gradients.get(name)
                self._gradients[name] = gradient if earlier is None else earlier + gradient
        self._waiting -= 1
        if self._waiting == 0:
            self.end()

    def end(self, failed: bool = False) -> None:
        stage, self._stage = self._stage, None
        gradients, self._gradients = self._gradients, {}
        if stage is not None:
            named = ((f"{n}.grad", gradients[n]) for n in self._order if n in gradients)
            mark(stage.output, named, self._precision, recorded_scale.of_loss)
            _unmarked.end(stage, failed)


def _graded(tensors: Named) -> Iterable[tuple[str, Any]]:
    return ((name, tensor) for name, tensor in tensors if tensor.requires_grad)


def _deliver(receivers: list[tuple[Backward, str, int]], gradients: Any) -> None:
    for call, name, position in receivers if is_recording() else ():
        if gradients[position] is not None:
            call.take_gradient(name, gradients[position])
