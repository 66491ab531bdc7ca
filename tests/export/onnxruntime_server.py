"""Answer pickled requests with onnxruntime, under a Python version that it has a build for."""

import pickle
import sys

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
while sys.stdin.buffer.peek(1):
    content, columns = pickle.load(sys.stdin.buffer)
    try:
        session = onnxruntime.InferenceSession(content, options)
        feed = {
            graph_input.name: np.array(
                columns[graph_input.name], object if graph_input.type == "tensor(string)" else float
            ).reshape(-1, 1)
            for graph_input in session.get_inputs()
        }
        response = [array.tolist() for array in session.run(["prediction", "probabilities"], feed)]
    except Exception as error:
        response = RuntimeError(str(error))
    pickle.dump(response, sys.stdout.buffer)
    sys.stdout.buffer.flush()
