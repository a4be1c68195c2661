"""Builds an ONNX graph from arithmetic on its tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 13
_SATURATED = 40.0  # its tanh is 1 to the last bit


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> Tensor:
        """An operand that is no Tensor becomes a constant: int64 if it is whole, else double."""
        names = [each.name if isinstance(each, Tensor) else self._add(each) for each in operands]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return Tensor(self, output)

    def _add(self, values: Any) -> str:
        array, name = np.asarray(values), f"constant_{len(self.constants)}"
        kind = np.float64 if array.dtype.kind == "f" else np.int64
        self.constants.append(numpy_helper.from_array(array.astype(kind), name))
        return name


@dataclass(frozen=True)
class Tensor:
    """Its first axis runs over the rows."""

    graph: Graph
    name: str

    def __call__(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.apply(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> Tensor:
        return self("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self("Div", other)

    def __matmul__(self, other: Any) -> Tensor:
        # Not MatMul, into which onnxruntime folds neighbouring factors in single precision.
        return self("Gemm", other)

    def columns(self, positions: Any) -> Tensor:
        return self("Gather", positions, axis=1)

    def sum(self, axis: int = 1, *, keep: bool = True) -> Tensor:
        return self("ReduceSum", [axis], keepdims=int(keep))

    def largest(self) -> Tensor:
        return self("ReduceMax", axes=[1])

    def length(self) -> Tensor:
        return (self * self).sum()("Sqrt")

    def tanh(self) -> Tensor:
        # Before 1.18, onnxruntime fuses a Gemm with a Tanh that follows it into an operator that
        # it has only in single precision, and then refuses the file. Min keeps them apart.
        return self("Min", _SATURATED)("Tanh")

    def as_number(self) -> Tensor:
        return self("Cast", to=TensorProto.DOUBLE)
