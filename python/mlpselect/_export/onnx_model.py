"""A model as an ONNX graph, in double precision."""

from __future__ import annotations

import json
import math
import operator
from functools import reduce
from itertools import accumulate

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

import mlpselect
from mlpselect._arrays import Floats
from mlpselect._export.onnx_graph import OPSET, Graph, Tensor
from mlpselect._export.plan import Branch, Part, Plan, Probes, Reading
from mlpselect._model.domain.distance import FARTHEST
from mlpselect._operations import Affine, Divide, MaternSum, Monomials, Operation, Sum, Tanh
from mlpselect._predictors.forecast import AVERAGING_ROUNDS
from mlpselect._table.transforms import MAX_EXPONENT, Transform

_IR_VERSION = 7  # the first that has OPSET, so that old runtimes load the file
_TINY = float(np.finfo(float).tiny)


def onnx_bytes(plan: Plan) -> bytes:
    graph = Graph()
    x = Tensor(graph, "X")
    valid = _valid(x, plan)
    valid("Where", _predict(x, plan), math.nan, output="Y")
    valid("Where", _distance(x, plan), math.inf)("Squeeze", [1], output="distance")

    def declared(name: str, *shape: int) -> ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *shape])

    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "mlpselect",
            [declared("X", len(plan.input_names))],
            [declared("Y", len(plan.output_names)), declared("distance")],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="mlpselect",
        producer_version=mlpselect.__version__,
        doc_string="\n".join([plan.description, *plan.notes]),
    )
    levels = {name: each for name, each in zip(plan.input_names, plan.levels, strict=True) if each}
    names = {"input_names": plan.input_names, "output_names": plan.output_names, "levels": levels}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in names.items()})
    return bytes(model.SerializeToString())


def _valid(x: Tensor, plan: Plan) -> Tensor:
    """Counts the numbers that are finite and the categories that equal one of their codes."""
    numeric = np.array([levels is None for levels in plan.levels], dtype=float)
    count = (x("Abs")("Less", math.inf).as_number() * numeric).sum()
    pairs = [(j, code) for j, levels in enumerate(plan.levels) for code in range(len(levels or ()))]
    if pairs:
        sources, codes = np.transpose(pairs)
        count = count + x.columns(sources)("Equal", codes.astype(float)).as_number().sum()
    return count("Equal", float(len(numeric)))


def _read(x: Tensor, reading: Reading) -> Tensor:
    values, count = x.columns(reading.sources), len(reading.sources)
    if reading.codes.any():
        marks = values("Equal", reading.codes.astype(float)).as_number()
        is_category = (reading.codes > 0).astype(float)
        values = marks * is_category + values * (1 - is_category)
    if reading.warp:
        values = _warp(values, reading.warp)
    for taps in reading.steps:
        values = _snv(values, count) if taps is None else _filter(values, count, taps)
    # Not Sub, which onnxruntime drops if a lone constant is zero in single precision.
    return values("Sum", -reading.centre)


def _warp(values: Tensor, warp: Transform) -> Tensor:
    """ONNX has no log1p, so columns of power 1 pass as they are, with all their digits."""
    power = values("Less", 0.0)("Where", 2 - warp.power, warp.power)
    logs = (values("Abs") / warp.unit + 1.0)("Log")
    grown = ((power * logs)("Min", MAX_EXPONENT / 2)("Exp") - 1.0) / power("Max", _TINY)
    bent = values("Sign") * power("Greater", 0.0)("Where", grown, logs)
    return power("Equal", 1.0)("Where", values, bent)


def _snv(values: Tensor, count: int) -> Tensor:
    values = values - values.columns([0])
    values = values - values.sum() / float(count)
    values = values / values("Abs").largest()("Max", _TINY)  # so that no square underflows
    return values / values.length()("Max", _TINY) * math.sqrt(count - 1)


def _filter(values: Tensor, count: int, taps: Floats) -> Tensor:
    window, channels = len(taps), np.arange(count)
    first = np.clip(channels - window // 2, 0, count - window)
    windows = values.columns(first[:, None] + np.arange(window))
    return windows("Mul", taps.T[channels - first]).sum(2, keep=False)


def _branch_inputs(x: Tensor, branch: Branch) -> Tensor:
    values = _read(x, branch.reading)
    return values if branch.projection is None else values @ branch.projection


def _apply(values: Tensor, step: Operation) -> Tensor:
    match step:
        case Affine(weights, biases):
            return values("Gemm", weights, biases)
        case Divide(divisors):
            return _divide(values, divisors)
        case Tanh():
            return values.tanh()
        case Monomials(terms):
            return reduce(operator.mul, map(values("Pad", [0, 1, 0, 0], 1.0).columns, terms.T))
        case MaternSum():
            return _matern_sum(values, step)
        case Sum(parts):
            return values.graph.apply("Sum", *(reduce(_apply, part, values) for part in parts))


def _divide(values: Tensor, divisors: Floats) -> Tensor:
    # onnxruntime drops a Div by a lone constant that is 1 in single precision.
    return values / divisors if len(divisors) > 1 else values @ (1 / divisors[:, None])


def _matern_sum(values: Tensor, step: MaternSum) -> Tensor:
    """Expands the squared distances, so that no tensor is rows x training rows x inputs."""
    values, outputs = values("Min", FARTHEST)("Max", -FARTHEST), []
    for lengths, coefficients in zip(step.length_scales, step.coefficients.T, strict=True):
        unit = lengths / math.sqrt(5)
        new, known = _divide(values, unit), step.rows / unit
        squares = new("Gemm", -2 * known.T, (known**2).sum(axis=1)) + (new * new).sum()
        s = squares("Max", 0.0)("Sqrt")
        outputs.append(((s + squares / 3.0 + 1.0) * s("Neg")("Exp")) @ coefficients[:, None])
    return values.graph.apply("Concat", *outputs, axis=1)


def _leverage(x: Tensor, branch: Branch, probes: Probes) -> Tensor:
    leader = branch.members[0]
    stages = list(accumulate(leader[:-1], _apply, initial=_branch_inputs(x, branch)))
    moves = []
    for probe in probes.changes:
        change = _apply(stages[0], probe[0])
        for i, step in enumerate(leader[1:], 1):
            if isinstance(step, Affine):
                change = _apply(stages[i], probe[i]) + change @ step.weights
            else:
                assert isinstance(step, Tanh)
                change = change - change * stages[i + 1] * stages[i + 1]
        moves.append(change @ probes.whitening)
    return x.graph.apply("Concat", *moves, axis=1).length()


def _average(x: Tensor, part: Part) -> Tensor:
    each = []
    for branch in part.branches:
        inputs = _branch_inputs(x, branch)
        each += [reduce(_apply, steps, inputs)("Unsqueeze", [1]) for steps in branch.members]
    values, shares = x.graph.apply("Concat", *each, axis=1), part.shares[:, None]
    mean = (values * shares).sum()
    for _ in range(0 if part.reach is None else AVERAGING_ROUNDS):
        offsets = (values - mean) / part.reach
        pull = x.graph.apply("Div", shares, (offsets * offsets + 1.0)("Sqrt"))
        mean = (pull * values).sum() / pull.sum()
    return mean("Squeeze", [1])


def _predict(x: Tensor, plan: Plan) -> Tensor:
    means = x.graph.apply("Concat", *(_average(x, part) for part in plan.parts), axis=1)
    matrix = np.vstack([part.weights[:, None] * plan.outputs.matrix for part in plan.parts])
    outputs = means("Gemm", matrix, plan.outputs.offset)
    y, limits = _undo(outputs, plan.outputs.transform), plan.outputs.limits
    return y if limits is None else y("Max", limits[0])("Min", limits[1])


def _undo(values: Tensor, transform: Transform) -> Tensor:
    if transform.kind == "none":
        return values
    if transform.kind == "log":
        return values("Min", MAX_EXPONENT)("Exp")
    power, size = values("Less", 0.0)("Where", 2 - transform.power, transform.power), values("Abs")
    logs = power("Greater", 0.0)("Where", (power * size + 1.0)("Log") / power, size)
    return values("Sign") * (logs("Min", MAX_EXPONENT)("Exp") - 1.0) * transform.unit


def _distance(x: Tensor, plan: Plan) -> Tensor:
    domain = plan.domain
    u = (_read(x, plan.domain_reading) / domain.scale)("Min", FARTHEST)("Max", -FARTHEST)
    along = u @ domain.basis
    scores, landmarks = along / domain.deviations, domain.landmarks
    closeness = scores("Gemm", 2 * landmarks.T, -(landmarks**2).sum(axis=1)).largest()
    lengths = [
        scores.length(),
        (u - along @ domain.basis.T).length(),
        ((scores * scores).sum() - closeness)("Max", 0.0)("Sqrt"),
    ]
    if domain.relations.size:
        lengths.append((_apply(u, Monomials(domain.terms)) @ domain.relations).length())
    ratios = [length / limit for length, limit in zip(lengths, domain.limits, strict=False)]
    if plan.probes is not None:
        ratios.append(_leverage(x, plan.parts[0].branches[0], plan.probes) / plan.probes.limit)
    if domain.holes is not None:
        columns, centres, halves = domain.holes.T
        offsets = u.columns(columns.astype(np.intp))("Sum", -centres)("Abs")
        ratios.append((offsets / -halves + 2.0).largest())
    if domain.constants.size:
        changes = _read(x, plan.constants_reading)("Abs") / domain.tolerances
        ratios.append(changes.largest()("Min", FARTHEST))
    return x.graph.apply("Max", *ratios)
