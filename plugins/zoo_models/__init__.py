"""The built-in models: a folder each, with its declaration in `__init__.py` and its `network.py`."""

import pkgutil
from importlib import import_module

import zoo


@zoo.hookimpl
def zoo_models() -> list[zoo.Model]:
    folders = (found.name for found in pkgutil.iter_modules(__path__) if found.ispkg)
    return [import_module(f"{__name__}.{folder}").MODEL for folder in folders]


@zoo.hookimpl
def zoo_detectors() -> "list[zoo.Detector]":
    return import_module(f"{__name__}.detectors").DETECTORS
