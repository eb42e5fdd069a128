"""The ways to call a served model: tables, TF Serving's REST API and the Open Inference Protocol."""
