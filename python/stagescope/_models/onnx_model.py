"""Runs an ONNX model in ONNX Runtime, with the modules that it was exported from as layers."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import onnxruntime
from onnx import external_data_helper, helper, numpy_helper

from stagescope._error import Error
from stagescope._models.function import Function
from stagescope._models.graph import Graph, Node, Values
from stagescope._models.taps import to_numpy

if TYPE_CHECKING:
    from stagescope._read import Pass

# Larger constants are fed as inputs, so that layers of one form share a session.
_MOST_INLINE_CELLS = 16


class OnnxModel(Function):
    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._session = _session_of(model)
        path = self._session._model_path
        self._proto = (
            onnx.load(path, load_external_data=False)
            if path
            else onnx.load_from_string(self._session._model_bytes)
        )
        graph = self._proto.graph
        folder = os.path.dirname(path or "")
        self._constants = {t.name: _constant(t, folder) for t in graph.initializer}
        self._types = {
            value.name: helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            for value in graph.input
            if value.name not in self._constants
        }
        self._results = [value.name for value in graph.output]
        self._sessions: dict[bytes, Any] = {}
        # Through copies, since the parsed model keeps all its memory while any part of it lives.
        nodes = _nodes_of([onnx.NodeProto.FromString(n.SerializeToString()) for n in graph.node])
        self._proto.ClearField("graph")
        self._proto = onnx.ModelProto.FromString(self._proto.SerializeToString())
        self._graph = Graph(nodes, [*self._types], [*self._results], self._constants, self._prepare)
        feeds = dict(zip(self._types, args, strict=False)) | kwargs
        if len(args) > len(self._types) or not feeds.keys() >= self._types.keys():
            raise Error(
                f"the ONNX model takes {', '.join(self._types)}, and was given {len(args)} "
                f"by position and {', '.join(kwargs) or 'none'} by name"
            )
        feeds = {name: to_numpy(feeds[name]).astype(dtype) for name, dtype in self._types.items()}
        super().__init__(self._session.run, (), feeds)
        self.name = os.path.splitext(os.path.basename(path or "onnx"))[0]
        self._code = None

    def evaluate(self, run: Pass, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if run.depth == 0:
            results = self._session.run(None, kwargs)
        else:
            results = self._graph.evaluate(run, list(kwargs.values()))
        return dict(zip(self._results, map(_loaded, results), strict=True))

    def _prepare(
        self, nodes: list[Node], inputs: Values, outputs: Values, is_untouched: bool
    ) -> Callable[..., Any]:
        inline = {
            key: _loaded(self._constants[str(key)])
            for key in inputs
            if key in self._constants
            and (is_untouched or _loaded(self._constants[str(key)]).size <= _MOST_INLINE_CELLS)
        }
        # A subgraph reads values by their names.
        keeps_names = any(next(_subgraphs(node.operation), None) for node in nodes)
        every = [*inputs, *(key for node in nodes for key in node.outputs)]
        names = {key: str(key) if keeps_names else f"v{i}" for i, key in enumerate(every)} | {
            "": ""
        }
        session = None

        def run(*values: Any) -> Any:
            nonlocal session
            feeds = {
                names[k]: _loaded(v) for k, v in zip(inputs, values, strict=True) if k not in inline
            }
            if session is None and outputs:
                graph = helper.make_graph(
                    [_renamed(node.operation, names) for node in nodes],
                    "layer",
                    [_described(*item) for item in feeds.items()],
                    [helper.make_empty_tensor_value_info(names[key]) for key in outputs],
                    [numpy_helper.from_array(value, names[key]) for key, value in inline.items()],
                )
                session = self._session_for(graph, is_untouched)
            return session.run(None, feeds) if session else []

        return run

    def _session_for(self, graph: Any, is_untouched: bool) -> Any:
        model = onnx.ModelProto()
        model.CopyFrom(self._proto)
        model.graph.CopyFrom(graph)
        text = model.SerializeToString()
        if text in self._sessions:
            return self._sessions[text]
        given = self._session.get_session_options()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = given.graph_optimization_level
        options.intra_op_num_threads = given.intra_op_num_threads or min(os.cpu_count() or 1, 4)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        providers = list(self._session.get_provider_options().items())
        order = self._session.get_providers()
        providers.sort(key=lambda provider: order.index(provider[0]))
        session = onnxruntime.InferenceSession(text, options, providers=providers)
        if not is_untouched:
            self._sessions[text] = session
        return session


def _session_of(model: Any) -> Any:
    if isinstance(model, onnxruntime.InferenceSession):
        return model
    if isinstance(model, str | os.PathLike):
        if not os.path.isfile(model):
            raise Error(f"there is no file {os.fspath(model)!r}; a path must name an ONNX model")
        return onnxruntime.InferenceSession(os.fspath(model))
    return onnxruntime.InferenceSession(getattr(model, "model_proto", model).SerializeToString())


def _constant(tensor: Any, folder: str) -> Any:
    """An array; or for one in a file, what maps it for as long as a layer needs it."""
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if not external_data_helper.uses_external_data(tensor) or dtype.kind not in "fiu":
        return numpy_helper.to_array(tensor, folder)
    place = external_data_helper.ExternalDataInfo(tensor)
    path = os.path.join(folder, place.location)
    return partial(np.memmap, path, dtype, "r", place.offset or 0, tuple(tensor.dims))


def _loaded(value: Any) -> Any:
    return value() if isinstance(value, partial) else value


def _scope_of(node: Any) -> tuple[str, ...] | None:
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            # The whole names of the modules, from the model's empty one, and then the node's.
            names = ast.literal_eval(entry.value)[:-1]
            return tuple(inner.removeprefix(f"{outer}.") for outer, inner in pairwise(names))
    return tuple(filter(None, node.name.split("/")[:-1])) if "/" in node.name else None


def _nodes_of(protos: list[Any]) -> list[Node]:
    nodes = [
        Node(_scope_of(node), _read_by(node), [name for name in node.output if name], node)
        for node in protos
    ]
    if not any(node.scope for node in nodes):
        for number, node in enumerate(nodes):
            node.scope = (node.operation.name or f"{node.operation.op_type}_{number}",)
    return nodes


def _subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _read_by(node: Any) -> Values:
    names: Values = [name for name in node.input if name]
    for graph in _subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for inner in graph.node for name in _read_by(inner) if name not in own]
    return names


def _renamed(node: Any, names: dict[Any, str]) -> Any:
    inputs, outputs = ([names[name] for name in side] for side in (node.input, node.output))
    renamed = helper.make_node(
        node.op_type, inputs, outputs, domain=node.domain, overload=node.overload
    )
    renamed.attribute.extend(node.attribute)
    return renamed


def _described(name: str, value: Any) -> Any:
    if isinstance(value, list):
        cell = helper.np_dtype_to_tensor_dtype(np.asarray(value[0]).dtype)
        return helper.make_tensor_sequence_value_info(name, cell, None)
    cell = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, cell, [None] * value.ndim)
