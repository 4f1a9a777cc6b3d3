"""Runs a JAX function from its jaxpr. Named scopes, jitted functions and modules are the layers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, groupby
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun

from stagescope._models.function import Function
from stagescope._models.graph import Graph, Node, Values
from stagescope._models.taps import OUTPUT, Site, hand, is_array, is_torch, to_numpy

if TYPE_CHECKING:
    from stagescope._read import Pass

_CALLS = (
    "jit",
    "pjit",
    "closed_call",
    "remat2",
    "checkpoint",
    "custom_jvp_call",
    "custom_vjp_call",
)
_LONGEST_UNROLLED = 256
_LIBRARIES = tuple(f"{os.sep}{name}{os.sep}" for name in ("jax", "flax", "stagescope"))


class JaxModel(Function):
    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(model, args, kwargs)
        self._graph: Graph | None = None
        self._is_jitted = False

    def convert(self, array: Any) -> Any:
        return jnp.asarray(to_numpy(array) if is_torch(array) else array)

    def evaluate(self, run: Pass, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if run.depth == 0:
            return self._hand_state(run, *self._call(args, kwargs, False))
        leaves, tree = jax.tree.flatten((args, kwargs))
        arrays = list(filter(is_array, leaves))

        def call(*traced: Any) -> Any:
            rest = iter(traced)
            args, kwargs = tree.unflatten([next(rest) if is_array(x) else x for x in leaves])
            return self._call(args, kwargs, True)

        if self._graph is None:
            closed, shapes = jax.make_jaxpr(call, return_shape=True)(*arrays)
            self._results = jax.tree.structure(shapes)
            flat = _Flattener()
            arguments: Values = [flat.new() for _ in arrays]
            results = flat.inline(closed, arguments, ())
            self._is_jitted = flat.has_jit
            self._graph = Graph(flat.nodes, arguments, results, flat.constants, self._prepare)
        return self._hand_state(run, *self._results.unflatten(self._graph.evaluate(run, arrays)))

    def _call(self, args: Any, kwargs: Any, with_scopes: bool) -> tuple[Any, dict[str, Any]]:
        """With its running statistics. An NNX module changes itself, so a copy of it runs."""
        nnx = sys.modules.get("flax.nnx")
        if nnx is None or not isinstance(self.model, nnx.Module):
            return self.model(*args, **kwargs), {}
        model = nnx.clone(self.model)
        with _modules_as_scopes(list(nnx.iter_modules(model)) if with_scopes else []):
            output = model(*args, **kwargs)
        state = nnx.to_flat_state(nnx.state(model, nnx.BatchStat))
        return output, {".".join(map(str, path)): variable[...] for path, variable in state}

    def _hand_state(self, run: Pass, output: Any, state: dict[str, Any]) -> Any:
        for name, array in state.items():
            hand(run, 0, OUTPUT, name, array)
        return output

    def _prepare(
        self, nodes: list[Node], inputs: Values, outputs: Values, is_untouched: bool
    ) -> Callable[..., Any]:
        def run(*given: Any) -> list[Any]:
            values = dict(zip(inputs, given, strict=True))
            for node in nodes:
                made = node.operation(*(values[key] for key in node.inputs))
                values.update(zip(node.outputs, made, strict=True))
            return [values[key] for key in outputs]

        return jax.jit(run) if is_untouched and self._is_jitted else run


@contextmanager
def _modules_as_scopes(modules: list[tuple[Any, Any]]) -> Iterator[None]:
    """Linen names its scopes itself, and NNX does not."""
    paths = {id(module): ".".join(map(str, path)) for path, module in modules}
    around = [""]

    def scoped(call: Any) -> Any:
        def call_in_scope(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            path = paths.get(id(module), around[-1])
            if path == around[-1]:
                return call(module, *args, **kwargs)
            around.append(path)
            try:
                with jax.named_scope(path.removeprefix(f"{around[-2]}.")):
                    return call(module, *args, **kwargs)
            finally:
                around.pop()

        return call_in_scope

    with ExitStack() as stack:
        for kind in {type(module) for _, module in modules if callable(module)}:
            stack.enter_context(patch.object(kind, "__call__", scoped(kind.__call__)))
        yield


class _Flattener:
    """Inlines calls and unrolls scans, so that the layers inside them show."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[Hashable, Any] = {}
        self.has_jit = False
        self.new = count().__next__

    def inline(self, closed: Any, arguments: Values, scope: tuple[str, ...]) -> Values:
        jaxpr = getattr(closed, "jaxpr", closed)
        keys = dict(zip(jaxpr.invars, arguments, strict=True))
        keys.update(
            zip(jaxpr.constvars, map(self._constant, getattr(closed, "consts", ())), strict=True)
        )

        def key_of(variable: Any) -> Hashable:
            if isinstance(variable, Literal):
                return self._constant(jnp.asarray(variable.val, variable.aval.dtype))
            return keys[variable]

        for equation in jaxpr.eqns:
            made = self._add(jaxpr, equation, key_of, _scope_of(equation, scope))
            keys.update(zip(equation.outvars, made, strict=True))
        return list(map(key_of, jaxpr.outvars))

    def _constant(self, value: Any) -> Hashable:
        self.constants[key := self.new()] = value
        return key

    def _node(
        self, scope: Any, inputs: Values, outputs: int, work: Any, site: Site = ("", 0)
    ) -> Values:
        self.nodes.append(Node(scope, inputs, [self.new() for _ in range(outputs)], work, site))
        return self.nodes[-1].outputs

    def _add(self, jaxpr: Any, equation: Any, key_of: Any, scope: tuple[str, ...]) -> Values:
        kind, params = equation.primitive.name, equation.params
        inner = params.get("jaxpr", params.get("call_jaxpr"))
        if kind == "scan" and 0 < params["length"] <= _LONGEST_UNROLLED:
            return self._unroll(params, list(map(key_of, equation.invars)), scope)
        if kind in _CALLS and inner is not None and _is_users(inner):
            self.has_jit |= "jit" in kind
            # The model itself is the outermost layer already.
            is_layer = "jit" in kind and len(jaxpr.eqns) > 1
            inputs = list(map(key_of, equation.invars))
            return self.inline(inner, inputs, (*scope, params["name"]) if is_layer else scope)
        variables = list(dict.fromkeys(v for v in equation.invars if not isinstance(v, Literal)))
        alone = jaxpr.replace(
            constvars=[], invars=variables, outvars=equation.outvars, eqns=[equation]
        )
        work = jaxpr_as_fun(ClosedJaxpr(alone, []))
        inputs = list(map(key_of, variables))
        return self._node(scope, inputs, len(equation.outvars), work, _site_of(equation))

    def _unroll(self, params: Any, inputs: Values, scope: tuple[str, ...]) -> Values:
        fixed, carried = params["num_consts"], params["num_carry"]
        carry, stacked = inputs[fixed : fixed + carried], inputs[fixed + carried :]
        steps = range(params["length"])[:: -1 if params["reverse"] else 1]
        rows = {}
        for step in steps:
            own = (*scope, f"scan.{step}")
            row = [self._node(own, [key], 1, partial(_row, step))[0] for key in stacked]
            made = self.inline(params["jaxpr"], [*inputs[:fixed], *carry, *row], own)
            carry, rows[step] = made[:carried], made[carried:]
        columns = zip(*(rows[step] for step in sorted(rows)), strict=True)
        return carry + [self._node(scope, list(column), 1, _stack)[0] for column in columns]


def _row(step: int, array: Any) -> list[Any]:
    return [array[step]]


def _stack(*rows: Any) -> list[Any]:
    return [jnp.stack(rows)]


def _is_users(closed: Any) -> bool:
    """Much of `jax.numpy` is jitted too."""
    source = getattr(closed, "jaxpr", closed).debug_info.func_src_info or ""
    return _LIBRARIES[0] not in source


def _scope_of(equation: Any, around: tuple[str, ...]) -> tuple[str, ...]:
    stack = [(type(entry).__name__, entry.name) for entry in equation.source_info.name_stack.stack]
    # A custom derivative repeats the scope that it is in.
    scope = (*around, *(name for name, _ in groupby(n for kind, n in stack if kind == "Scope")))
    is_backward = ("Transform", "transpose") in stack and around[:1] != ("backward",)
    return ("backward", *scope) if is_backward else scope


def _site_of(equation: Any) -> Site:
    frames = getattr(equation.source_info.traceback, "frames", ())
    own = (f for f in frames if not any(library in f.file_name for library in _LIBRARIES))
    return next(((frame.file_name, frame.line_num) for frame in own), ("", 0))
