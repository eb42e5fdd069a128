"""The usual home-made server: FastAPI around the ONNX file that $ONNX_FILE names.

FastAPI runs a plain function on a thread and a coroutine on the event loop, so there is an app of each kind.
"""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel

ROUTE = "/v1/models/model:predict"

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # as in `zoo serve`; more only slow a small model down
session = onnxruntime.InferenceSession(os.environ["ONNX_FILE"], options)
names = [output.name for output in session.get_outputs()]
threaded, on_loop = FastAPI(), FastAPI()


class Inputs(BaseModel):
    history: list[list[float]]


class Request(BaseModel):
    inputs: Inputs


class Reply(BaseModel):
    outputs: dict[str, list]


@threaded.post(ROUTE)
def predict(request: Request) -> Reply:
    outputs = session.run(names, {"history": np.array(request.inputs.history)})
    return Reply(outputs={name: values.tolist() for name, values in zip(names, outputs, strict=True)})


@on_loop.post(ROUTE)
async def predict_on_loop(request: Request) -> Reply:
    return predict(request)
