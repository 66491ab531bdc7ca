"""Make MLflow's scoring server read an imbauto model's CSV requests as ``imbauto predict`` does.

The server parses CSV with pandas' defaults before the model sees it: ``87.000`` becomes 87, the
level ``NA`` a missing value, and a trailing comma shifts every field. Only a ``string`` signature
would keep the text, and it would reject numeric and categorical frames. MLflow has no hook for
parsing, so this module wraps the server's request handler. Other models' requests are unchanged.
"""

import json
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from mlflow.utils.proto_json_utils import NumpyEncoder

from imbauto.errors import ImbAutoError


@cache
def install_csv_handler(model_type: type) -> None:
    """Send the CSV requests for each instance of `model_type` to its `predict_file`."""
    handle_request: Any = scoring_server.invocations

    @wraps(handle_request)
    def route_request(data: Any, content_type: str, model: Any, input_schema: Any) -> Any:
        implementation = getattr(model, "_model_impl", None)
        is_csv = content_type.partition(";")[0].strip() == scoring_server.CONTENT_TYPE_CSV
        if not (is_csv and isinstance(implementation, model_type)):
            return handle_request(data, content_type, model, input_schema)
        predictions = _predict_body(implementation.predict_file, data)  # type: ignore[attr-defined]
        return scoring_server.InvocationsResponse(
            _encode_response(predictions), 200, "application/json"
        )

    scoring_server.invocations = route_request


def _encode_response(predictions: pd.DataFrame) -> str:
    """Return MLflow's JSON response. Its own function bypasses the C encoder, which is slow."""
    names, columns = zip(
        *((name, values.tolist()) for name, values in predictions.items()), strict=True
    )
    records = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    return json.dumps({"predictions": records}, cls=NumpyEncoder)


def _predict_body(predict_file: Callable[[Path], pd.DataFrame], body: str | bytes) -> pd.DataFrame:
    with TemporaryDirectory(prefix="imbauto-") as directory:
        path = Path(directory, "request.csv")
        try:
            # Decoding rejects archives and workbooks, which the reader would also open.
            path.write_bytes((body if isinstance(body, str) else body.decode()).encode())
            return predict_file(path)
        except (ImbAutoError, UnicodeError) as error:
            message = str(error).replace(str(path), "The request")
            raise MlflowException.invalid_parameter_value(message) from None
