"""The run folder, and predicting from it on onnxruntime. Nothing here imports TensorFlow."""
