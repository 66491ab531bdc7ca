"""Compile a model to ONNX."""

__lazy_modules__ = ["onnx"]

import json
from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx

from imbauto.errors import ImbAutoError
from imbauto.model.export.expressions import (
    ArgMax,
    CategoryInput,
    DateInput,
    LeafSum,
    NumberInput,
    NumberLookup,
    Operand,
    Operation,
    Softmax,
)
from imbauto.model.export.onnx_patterns import make_bit_patterns
from imbauto.model.export.onnx_trees import encode_trees
from imbauto.model.export.program import build_program
from imbauto.model.fitted_model import FittedModel

PRODUCER_NAME = "imbauto"
OUTPUT_NAMES = ("prediction", "probabilities")
ML_DOMAIN = "ai.onnx.ml"
# The oldest versions with `TreeEnsemble`, the only tree operator in double precision throughout.
IR_VERSION, OPSET_VERSIONS = 10, {"": 21, ML_DOMAIN: 5}


def render_onnx(fitted_model: FittedModel) -> bytes:
    """Return the serialized ONNX model; raise ImbAutoError if it cannot be exported."""
    program = build_program(fitted_model)
    graph = _GraphBuilder([*program.columns, fitted_model.decision.amount_column or ""])
    labels = _to_label_array(program.labels)
    class_index = graph.add_cast(graph.compile(program.class_index), onnx.TensorProto.INT64)
    flat_index = graph.add_node("Squeeze", class_index, graph.add_constant([1], np.int64))
    prediction = graph.add_node("Gather", graph.add_constant(labels, labels.dtype), flat_index)
    probabilities = graph.add_softmax(program.logits)
    for source, name in zip((prediction, probabilities), OUTPUT_NAMES, strict=True):
        graph.nodes.append(onnx.helper.make_node("Identity", [source], [name]))

    make_value_info = onnx.helper.make_tensor_value_info
    names = dict.fromkeys(
        name for name in (*program.columns, *graph.inputs) if name in graph.inputs
    )
    inputs = [make_value_info(name, graph.inputs[name], ["rows", 1]) for name in names]
    outputs = [
        make_value_info(
            OUTPUT_NAMES[0], onnx.helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]
        ),
        make_value_info(OUTPUT_NAMES[1], onnx.TensorProto.DOUBLE, ["rows", len(labels)]),
    ]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "model", inputs, outputs, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[onnx.helper.make_opsetid(*opset) for opset in OPSET_VERSIONS.items()],
        producer_name=PRODUCER_NAME,
    )
    onnx.helper.set_model_props(model, {"classes": json.dumps(labels.tolist())})
    return bytes(model.SerializeToString())


def _to_label_array(labels: Sequence[Any]) -> Any:
    """Return `labels` as an array: booleans and numbers unchanged, others as strings."""
    array = np.array(labels)
    return array if array.dtype.kind in "bif" else np.array(list(map(str, labels)), object)


class _GraphBuilder:
    """A builder of ONNX nodes. Its methods return the name of the output tensor."""

    def __init__(self, reserved_names: Sequence[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: dict[str, int] = {}
        self._tensors: dict[Hashable, str] = {}
        # Inputs and intermediate tensors share one namespace.
        used_names = set(reserved_names)
        self._names = (name for name in map("t{}".format, count()) if name not in used_names)

    def compile(self, operand: Operand) -> str:
        if operand not in self._tensors:
            self._tensors[operand] = self._translate_expression(operand)
        return self._tensors[operand]

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = onnx.numpy_helper.from_array(value)
        name = next(self._names)
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def add_constant(self, values: Any, dtype: Any) -> str:
        name = next(self._names)
        self.constants.append(onnx.numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add_cast(self, tensor: str, element_type: int) -> str:
        return self.add_node("Cast", tensor, to=element_type)

    def add_softmax(self, logits: tuple[Operand, ...]) -> str:
        if (key := (Softmax, logits)) not in self._tensors:
            self._tensors[key] = self.add_node("Softmax", self._add_matrix(logits), axis=1)
        return self._tensors[key]

    def _translate_expression(self, operand: Operand) -> str:
        match operand:
            case Operation(operator, operands):
                return self.add_node(operator, *map(self.compile, operands))
            case NumberInput(column) | DateInput(column):
                return self._add_input(column, onnx.TensorProto.DOUBLE)
            case CategoryInput():
                return self._add_category(operand)
            case NumberLookup(number, codes):
                keys = np.array(list(codes), np.float64)
                return self._add_lookup(self.compile(number), codes, keys_tensor=keys)
            case LeafSum(features, roots):
                matrix = self._add_matrix(features)
                return self.add_node(
                    "TreeEnsemble", matrix, domain=ML_DOMAIN, **encode_trees(roots)
                )
            case Softmax(logits, index):
                indices = self.add_constant([index], np.int64)
                return self.add_node("Gather", self.add_softmax(logits), indices, axis=1)
            case ArgMax(values):
                index_tensor = self.add_node("ArgMax", self._add_matrix(values), axis=1)
                return self.add_cast(index_tensor, onnx.TensorProto.DOUBLE)
        return self.add_constant(operand, np.float64)

    def _add_input(self, column: str, element_type: int) -> str:
        if column in ("", *OUTPUT_NAMES):
            raise ImbAutoError(
                f"ONNX export requires non-empty column names other than {OUTPUT_NAMES}; "
                f"got column {column!r}. Rename it and fit again."
            )
        if self.inputs.setdefault(column, element_type) != element_type:
            raise ImbAutoError(
                f"ONNX export requires the amount column {column!r} to be numeric; got a text "
                "column. Declare it as 'number' in column_types and fit again."
            )
        return column

    def _add_matrix(self, columns: tuple[Operand, ...]) -> str:
        if columns not in self._tensors:
            self._tensors[columns] = self.add_node("Concat", *map(self.compile, columns), axis=1)
        return self._tensors[columns]

    def _add_lookup(self, tensor: str, codes: Mapping[Any, int], **keys: Any) -> str:
        attributes = {"values_int64s": list(codes.values()), "default_int64": 0, **keys}
        code = self.add_node("LabelEncoder", tensor, domain=ML_DOMAIN, **attributes)
        return self.add_cast(code, onnx.TensorProto.DOUBLE)

    def _add_category(self, category: CategoryInput) -> str:
        text = self._add_input(category.column, onnx.TensorProto.STRING)
        # The empty string is the missing value, even if it is also a level.
        codes = category.spellings.exact | {"": 0}
        exact_code = self._add_lookup(text, codes, keys_strings=list(codes))
        variant_code = zero_tensor = self.compile(0)
        for bit, pattern in make_bit_patterns(category.spellings).items():
            is_match = self.add_node("RegexFullMatch", text, pattern=pattern)
            term = self.add_node("Where", is_match, self.compile(bit), zero_tensor)
            variant_code = self.add_node("Add", variant_code, term)
        is_unmatched = self.add_node("Equal", exact_code, zero_tensor)
        return self.add_node("Where", is_unmatched, variant_code, exact_code)
