"""The first pipeline step, which converts a raw table to a numeric matrix."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from imbauto.arrays import Floats
from imbauto.data.schema import Schema
from imbauto.data.table import Table
from imbauto.data.task import Task
from imbauto.data.transformer import SchemaTransformer
from imbauto.notices import emit_warnings
from imbauto.pipelines.featurizing import refit_featurizers


class FeaturizingTransformer(SchemaTransformer):
    """A `SchemaTransformer` that also fits the featurizers of `schema` on its training rows."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Return the matrix of `X`, in which features that read `y` are cross-fitted."""
        schema, table = super().fit(X, y).schema_, Table.from_input(X)
        base_schema = replace(schema, featurizers=())
        matrix, notices = base_schema.convert(table, {})
        emit_warnings(notices)
        classes, codes = np.unique_inverse(np.ravel(y))
        task = Task(
            matrix,
            codes,
            base_schema.features,
            base_schema.levels,
            classes,
            positive=0,  # Unused: each featurizer has the positive class in its context.
            rows=np.arange(len(codes)),
            texts=schema.read_texts(table, {}),
            sparse=schema.read_sparse(table),
        )
        featurization = refit_featurizers(schema, task)
        self.schema_ = featurization.schema
        return featurization.task.X


def make_schema_step(schema: Schema) -> SchemaTransformer:
    return FeaturizingTransformer(schema) if schema.featurizers else SchemaTransformer(schema)
