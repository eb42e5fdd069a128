"""A graph as a SavedModel, and running one as TensorFlow Serving would."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from zoo.plugin.export import Arrays, Engine, Graph, Tensor
from zoo_export.tracing import refuse_unportable, tensor_spec, vocabulary


def save(graph: Graph, folder: Path) -> None:
    """Write a SavedModel. `tf.saved_model.save` alone would lose Keras's variables without an error."""
    signature = graph.signature
    tables = {tensor.name: _codes(tensor) for tensor in signature.inputs if tensor.dtype == "string"}

    def serve(*values: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = {tensor.name: x for tensor, x in zip(signature.inputs, values, strict=True)}
        inputs |= {name: table.lookup(inputs[name]) for name, table in tables.items()}
        if "time" in inputs:
            inputs["time"] = _unpadded(inputs["time"])
        outputs = graph.serve(inputs)
        return {
            tensor.name: tf.gather(["", *(tensor.categories or ())], outputs[tensor.name])
            if tensor.dtype == "string"
            else outputs[tensor.name]
            for tensor in signature.outputs
        }

    specs = [tensor_spec(tensor, tensor.dtype, tensor.name) for tensor in signature.inputs]
    endpoint = tf.function(serve, input_signature=specs, autograph=False)
    refuse_unportable(endpoint.get_concrete_function())
    archive = keras.export.ExportArchive()
    for table in tables.values():
        archive.track(table)
    archive.add_endpoint("serve", endpoint)
    archive.write_out(str(folder), verbose=False)


def _unpadded(time: tf.Tensor) -> tf.Tensor:
    """The times, checked. TensorFlow Serving's batching can pad a request's end with its first value."""
    padded = (tf.shape(time)[1] > 1) & tf.reduce_any(time[:, -1] == time[:, 0])
    message = "A row of 'time' ends with its first value. Switch off pad_variable_length_inputs."
    with tf.control_dependencies([tf.debugging.Assert(~padded, [message])]):
        return tf.identity(time)


def _codes(tensor: Tensor) -> tf.lookup.StaticHashTable:
    texts, codes = vocabulary(tensor)
    entries = tf.lookup.KeyValueTensorInitializer(texts, codes, tf.string, tf.int64)
    # A table lists itself in a collection of the whole process, which later conversions would warn about.
    listing = tf.compat.v1.get_collection_ref(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS)
    before = len(listing)
    table = tf.lookup.StaticHashTable(entries, default_value=0)
    del listing[before:]
    return table


@contextmanager
def session_engine(version: Path) -> Iterator[Engine]:
    """Run a SavedModel as TensorFlow Serving does: in a session, with none of its Python objects."""
    on_cpu = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    with closing(tf.compat.v1.Session(graph=tf.Graph(), config=on_cpu)) as session:
        # This is all that tf.compat.v1.saved_model.load does, besides printing that it is deprecated.
        loaded = SavedModelLoader(str(version)).load(session, ["serve"])
        served = loaded.signature_def["serving_default"]

        def run(inputs: Arrays) -> Arrays:
            fetches = {name: tensor.name for name, tensor in served.outputs.items()}
            outputs = session.run(fetches, {served.inputs[name].name: x for name, x in inputs.items()})
            decode = np.vectorize(bytes.decode, otypes=[object])
            return {name: decode(x) if x.dtype == object else x for name, x in outputs.items()}

        yield run
