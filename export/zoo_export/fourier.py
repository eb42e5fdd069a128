"""ONNX for Fourier transforms, as `keras.ops.rfft`, `irfft` and `fft` write them.

ONNX runtimes have no complex type, so a complex tensor becomes a real one with a last axis of size two.
That holds only while it passes straight between the operators below.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from zoo.messages import ExportError
from zoo_export.operators import Emitter, converts
from zoo_export.tracing import locate, nodes_of

COMPLEX_TYPES = tf.complex64.as_datatype_enum, tf.complex128.as_datatype_enum
TAKE_COMPLEX = {"Real", "Imag", "ComplexAbs", "Identity"}
"""With the transforms themselves, which declare their types under other names than `T`."""
LAST = np.array([-1])
STEPS = -2  # the axis to transform, before that of the real and imaginary parts


def prepare_transforms(frozen: Any) -> None:
    """Drop the zero padding that TensorFlow puts before `irfft`, and refuse other work on complex tensors."""
    nodes = {node.name: node for node in frozen.node}
    padding = {f"{node.name}/Pad" for node in frozen.node if node.op == "IRFFT"}
    for node in frozen.node:
        if node.op == "IRFFT" and node.input[0] in padding:
            node.input[0] = nodes[node.input[0]].input[0]
    for node in nodes_of(frozen):
        is_complex = "T" in node.attr and node.attr["T"].type in COMPLEX_TYPES
        if is_complex and node.op not in TAKE_COMPLEX and node.name not in padding:
            raise ExportError(
                f"{locate(node.op, node.name)} works on complex numbers, which ONNX lacks. "
                "Compute with the real and imaginary parts that keras.ops.rfft returns."
            )


@converts("Complex")
def complex_number(op: Emitter, real: str, imaginary: str) -> str:
    return op("Concat", op("Unsqueeze", real, LAST), op("Unsqueeze", imaginary, LAST), axis=-1)


@converts("Real")
def real_part(op: Emitter, z: str) -> str:
    return op("Gather", z, np.array(0), axis=-1)


@converts("Imag")
def imaginary_part(op: Emitter, z: str) -> str:
    return op("Gather", z, np.array(1), axis=-1)


@converts("ComplexAbs")
def magnitude(op: Emitter, z: str) -> str:
    return op("Sqrt", op("ReduceSum", op("Mul", z, z), LAST, keepdims=0))


@converts("FFT")
def fft(op: Emitter, z: str) -> str:
    return op("DFT", z, axis=STEPS)


@converts("IFFT")
def inverse_fft(op: Emitter, z: str) -> str:
    return op("DFT", z, axis=STEPS, inverse=1)


@converts("RFFT")
def real_fft(op: Emitter, x: str, _: str) -> str:
    """TensorFlow has already padded a short input, and cuts a long one."""
    steps = op("Slice", x, np.array([0]), np.array([_fft_length(op)]), LAST)
    return op("DFT", op("Unsqueeze", steps, LAST), axis=STEPS, onesided=1)


@converts("IRFFT")
def inverse_real_fft(op: Emitter, z: str, _: str) -> str:
    """The upper half of a real signal's spectrum mirrors the lower, conjugated. Absent modes are zero."""
    length, given = _fft_length(op), op.graph.get_shape(z)[-1]
    if given < 1:
        raise ValueError("the number of frequencies must be known when the network is traced")
    frequency = np.arange(length)
    mode = np.minimum(frequency, length - frequency)
    signs = np.stack([np.ones(length), np.where(mode == frequency, 1, -1)], -1) * (mode < given)[:, None]
    mirrored = op("Gather", z, np.minimum(mode, given - 1), axis=STEPS)
    return real_part(op, inverse_fft(op, op("Mul", mirrored, signs.astype(op.numpy_type))))


def _fft_length(op: Emitter) -> int:
    return int(op.node.inputs[1].get_tensor_value()[0])
