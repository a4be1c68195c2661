"""A plan as an ONNX graph, in double precision."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from mlpselect import __version__
from mlpselect._arrays import Floats
from mlpselect._export.plan import Plan
from mlpselect._models.program import (
    ELEMENTWISE,
    Values,
    choose,
    in_order,
    join,
    whitening,
    window_starts,
)

_OPSET = 13
_IR_VERSION = 7  # the first that has that opset, so that old runtimes load the file
_SATURATED = 40.0  # its tanh is 1 to the last bit


def onnx_bytes(plan: Plan) -> bytes:
    plan.check_size()
    faults, size = _faults(plan), len(plan.output_names)
    names = ["Y", "distance", "lower", "upper"][: len(plan.results)]
    results = [
        choose(faults, 0.5, values, math.inf if name == "distance" else math.nan)
        for name, values in zip(names, plan.results, strict=True)
    ]
    graph = _Graph(results)
    for name, values in zip(names, results, strict=True):
        operator, axes = ("Squeeze", [[1]]) if name == "distance" else ("Identity", [])
        graph.apply(operator, graph.by_row(values), *axes, output=name)

    def declared(name: str, *shape: int) -> ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shape])

    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "mlpselect",
            [declared("X", len(plan.input_names))],
            [declared(name) if name == "distance" else declared(name, size) for name in names],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="mlpselect",
        producer_version=__version__,
        doc_string="\n".join([plan.description, *plan.notes]),
    )
    levels = {name: each for name, each in zip(plan.input_names, plan.levels, strict=True) if each}
    known = {"input_names": plan.input_names, "output_names": plan.output_names, "levels": levels}
    extra = {"level": plan.level} if plan.bounds else {}
    helper.set_model_props(model, {key: json.dumps(v) for key, v in (known | extra).items()})
    return bytes(model.SerializeToString())


def _faults(plan: Plan) -> Values:
    """Counts the inputs that are neither a finite number nor one of their category's codes."""
    good = [choose(plan.x("abs"), math.inf, [levels is None for levels in plan.levels], 0)]
    pairs = [(j, code) for j, levels in enumerate(plan.levels) for code in range(len(levels or ()))]
    if pairs:
        sources, codes = np.transpose(pairs)
        good.append(plan.x.take(sources)("equal", codes))
    return plan.x.size - join(good).fold("add")


class _Graph:
    """A tensor is known by its name, and its first axis runs over the rows."""

    def __init__(self, results: list[Values]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._constant_names: dict[tuple[object, ...], str] = {}
        self._names: dict[Values, str] = {}
        for step in in_order(results):
            if step.kind != "constant":
                self._names[step] = "X" if step.kind == "input" else self._write(step)

    def apply(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """An operand that is no name becomes a constant: int64 if it is whole, else double."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def by_row(self, values: Values) -> str:
        if values.kind != "constant":
            return self._names[values]
        one_column = self.apply("Shape", self.apply("Gather", "X", [0], axis=1))
        return self.apply("Expand", np.resize(values.tables[0], values.size), one_column)

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        key = array.dtype.kind, array.shape, array.tobytes()
        if key not in self._constant_names:
            self._constant_names[key] = name = f"constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, name))
        return self._constant_names[key]

    def _write(self, step: Values) -> str:
        if step.kind in ELEMENTWISE:
            return self._elementwise(step)
        apply, (v, *others) = self.apply, map(self.by_row, step.operands)
        match step.kind, step.tables:
            case "take", (places,):
                return apply("Gather", v, places, axis=1)
            case "join", _:
                return apply("Concat", v, *others, axis=1)
            case "dot", _:
                return apply("ReduceSum", apply("Mul", v, *others), [1])
            case "product", (weights, biases):
                return self._product(v, weights, biases)
            case "filter", (taps,):
                first = window_starts(step.size, len(taps))
                windows = apply("Gather", v, first[:, None] + np.arange(len(taps)), axis=1)
                own = taps[np.arange(step.size) - first]
                return apply("ReduceSum", apply("Mul", windows, own), [2], keepdims=0)
            case "distances", (rows, rates):
                return self._distances(v, rows, rates)
            case "explained", (*_, shift):
                whitened = apply("Gemm", apply("Sum", v, shift), whitening(step), transB=1)
                return apply("ReduceSum", apply("Mul", whitened, whitened), [1])
        runs = apply("Reshape", v, [-1, step.operands[0].size // step.size, step.size])
        if step.kind == "fold_add":
            return apply("ReduceSum", runs, [1], keepdims=0)
        return apply(f"Reduce{step.kind[-3:].title()}", runs, axes=[1], keepdims=0)

    def _product(self, v: str, weights: Floats, biases: Floats) -> str:
        """onnxruntime folds factors next to a MatMul into it, in single precision."""
        apply, (count, size_out, size_in) = self.apply, weights.shape
        if count == 1:
            product = apply("Gemm", v, weights[0], transB=1)
        else:
            # Not by Transpose: before 1.26, onnxruntime fuses that with a MatMul into an operator
            # that it has only in single precision, and then refuses the file.
            runs = apply("Reshape", v, [-1, count, 1, size_in])
            each = apply("MatMul", runs, weights.swapaxes(1, 2))
            product = apply("Reshape", each, [-1, count * size_out])
        return self._arithmetic("add", product, biases)

    def _distances(self, v: str, rows: Floats, rates: Floats) -> str:
        """Expands the squares, so that no tensor is rows x training rows x inputs."""
        apply, weighted = self.apply, self._arithmetic("mul", v, rates**2)
        squares = apply("Gemm", weighted, rows, rows**2 @ rates**2, transB=1, alpha=-2.0)
        own = apply("ReduceSum", apply("Mul", weighted, v), [1])
        return apply("Max", apply("Add", squares, own), 0.0)

    def _elementwise(self, step: Values) -> str:
        operands: list[Any] = [
            each.tables[0] if each.kind == "constant" else self._names[each]
            for each in step.operands
        ]
        if not any(isinstance(each, str) for each in operands):
            operands[0] = self.by_row(step.operands[0])
        if step.kind == "choose":
            return self.apply("Where", self.apply("Less", *operands[:2]), *operands[2:])
        if step.kind == "equal":
            return self.apply("Cast", self.apply("Equal", *operands), to=TensorProto.DOUBLE)
        if step.kind == "tanh":
            # Before 1.18, onnxruntime fuses a Gemm with a Tanh that follows it into an operator
            # that it has only in single precision, and then refuses the file. Min keeps them apart.
            return self.apply("Tanh", self.apply("Min", *operands, _SATURATED))
        if step.kind in ("add", "sub", "mul", "div"):
            return self._arithmetic(step.kind, *operands)
        return self.apply(step.kind.title(), *operands)

    def _arithmetic(self, kind: str, a: str | Floats, b: str | Floats) -> str:
        """onnxruntime drops a lone constant that would change nothing in single precision."""
        if isinstance(b, str) or b.size > 1:
            return self.apply(kind.title(), a, b)
        if kind in ("add", "sub"):
            return self.apply("Sum", a, b if kind == "add" else -b)
        if abs(b.item() - 1) < 1e-6:
            a, b = self.apply(kind.title(), a, 0.5), 2 * b
        return self.apply(kind.title(), a, b)
