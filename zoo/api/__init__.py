"""`train`, `detect`, `load` and `Run`: the layer that joins the parts below it."""
