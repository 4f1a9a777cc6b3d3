"""Runs a graph piece by piece, with the scopes of its nodes as layers."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from stagescope._models.taps import INPUT, OUTPUT, Site, hand, is_array

if TYPE_CHECKING:
    from stagescope._read import Pass

Values = list[Hashable]


@dataclass(eq=False)
class Node:
    scope: tuple[str, ...] | None  # None for one that belongs to whatever is around it.
    inputs: Values
    outputs: Values
    operation: Any
    site: Site = ("", 0)


# From nodes, what they read, what is needed of them, and whether they are to run untouched.
Prepare = Callable[[list[Node], Values, Values, bool], Callable[..., Any]]


@dataclass
class _Piece:
    inputs: Values
    outputs: Values
    run: Callable[..., Any]
    opens: list[tuple[str, Site, Values]] = field(default_factory=list)
    closes: list[Values] = field(default_factory=list)


class Graph:
    def __init__(
        self,
        nodes: list[Node],
        arguments: Values,
        results: Values,
        constants: dict[Any, Any],
        prepare: Prepare,
    ) -> None:
        self._arguments = arguments
        self._results = results
        self._constants = constants
        self._prepare = prepare
        self._varying = set(arguments)
        self._nodes = self._in_order(nodes)
        self._last_use = {value: at for at, node in enumerate(self._nodes) for value in node.inputs}
        self._last_use.update(dict.fromkeys(results, len(self._nodes)))
        self._plans: dict[int | None, list[tuple[_Piece, int]]] = {}

    def evaluate(self, run: Pass, arguments: list[Any]) -> list[Any]:
        if run.depth not in self._plans:
            self._plans[run.depth] = self._plan(run.depth)
        values = self._constants | dict(zip(self._arguments, arguments, strict=True))
        layers: list[int] = []

        def hand_all(role: int, word: str, keys: Values) -> None:
            keys = [key for key in keys if key in self._varying and is_array(values[key])]
            for number, key in enumerate(keys):
                name = word if len(keys) == 1 else f"{word}{number}"
                values[key] = hand(run, layers[-1], role, name, values[key])

        for piece, end in self._plans[run.depth]:
            for name, site, inputs in piece.opens:
                layers.append(run.enter(name, None, False, *site))
                hand_all(INPUT, "input", inputs)
            outputs = piece.run(*(values[key] for key in piece.inputs))
            values.update(zip(piece.outputs, outputs, strict=True))
            for keys in piece.closes:
                hand_all(OUTPUT, "output", keys)
                run.leave(layers.pop())
            for key in piece.inputs:
                if self._last_use[key] < end:
                    del values[key]
        return [values[key] for key in self._results]

    def _in_order(self, nodes: list[Node]) -> list[Node]:
        """Work on constants alone, such as turning a weight, moves to where it is first needed."""
        makers: dict[Hashable, Node] = {}
        varying = []
        for node in nodes:
            if self._varying.isdisjoint(node.inputs):
                makers.update(dict.fromkeys(node.outputs, node))
            else:
                self._varying.update(node.outputs)
                varying.append(node)
        _fill_in_scopes(varying)
        waiting = {node: at for at, node in enumerate(nodes)}
        ordered: list[Node] = []
        for node in [*varying, Node((), self._results, [], None)]:
            needed = [(len(nodes), node)]
            for _, user in needed:
                for maker in map(makers.get, user.inputs):
                    if maker is not None and maker in waiting:
                        maker.scope = node.scope
                        needed.append((waiting.pop(maker), maker))
            ordered += [own for _, own in sorted(needed, key=itemgetter(0))]
        return ordered[:-1]

    def _edges(self, start: int, end: int) -> tuple[Values, Values]:
        nodes = self._nodes[start:end]
        made = dict.fromkeys(key for node in nodes for key in node.outputs)
        inputs = dict.fromkeys(key for node in nodes for key in node.inputs if key not in made)
        return list(inputs), [key for key in made if self._last_use.get(key, 0) >= end]

    def _plan(self, depth: int | None) -> list[tuple[_Piece, int]]:
        plan: list[tuple[_Piece, int]] = []

        def add(start: int, end: int, level: int) -> None:
            def name_at(at: int) -> tuple[str, ...]:
                return (self._nodes[at].scope or ())[:depth][level : level + 1]

            for name, group in groupby(range(start, end), name_at):
                places = list(group)
                first, last = places[0], places[-1] + 1
                inputs, outputs = self._edges(first, last)
                if not name:
                    work = self._prepare(
                        self._nodes[first:last], inputs, outputs, depth is not None
                    )
                    plan.append((_Piece(inputs, outputs, work), last))
                    continue
                count = len(plan)
                add(first, last, level + 1)
                plan[count][0].opens.insert(0, (name[0], self._nodes[last - 1].site, inputs))
                plan[-1][0].closes.append(outputs)

        add(0, len(self._nodes), 0)
        return plan


def _fill_in_scopes(nodes: list[Node]) -> None:
    """A node without one is in the innermost scope that holds those before and after it."""
    before: tuple[str, ...] = ()
    unnamed: list[Node] = []
    for node in [*nodes, Node((), [], [], None)]:
        if node.scope is None:
            unnamed.append(node)
            continue
        shared = takewhile(
            lambda names: names[0] == names[1], zip(before, node.scope, strict=False)
        )
        scope = tuple(name for name, _ in shared)
        while unnamed:
            unnamed.pop().scope = scope
        before = node.scope
