"""Finds models, detectors and exporters through entry points. One plugin's failure never stops another."""

import functools
import os
import pkgutil
import re
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

import pluggy

from zoo.messages import InputError, listed, unknown
from zoo.plugin import contract, hints
from zoo.plugin.contract import CONTRACT, Detector, Exporter, Model

Item = TypeVar("Item", Model, Detector, Exporter)
Entry = Model | Detector | Exporter

THIS_PROGRAM = "(registered in Python)"
CORE = "series-zoo"
SWITCHED_OFF = "switched off by ZOO_DISABLE"
HOOKS = ("zoo_models", "zoo_detectors", "zoo_exporters")


@dataclass(frozen=True)
class Failure:
    """Why something that is installed cannot be used."""

    plugin: str
    package: str
    error: str
    cause: BaseException | None = None


@dataclass
class Namespace(Generic[Item]):
    """Everything of one kind, by name, with the packages that claim each name."""

    kind: str
    failures: list[Failure]
    claims: dict[str, dict[str, Item]] = field(default_factory=dict)

    def usable(self) -> list[Item]:
        """The items that exactly one package claims, by name."""
        return [self[name] for name in sorted(self.claims) if len(self.claims[name]) == 1]

    def package(self, name: str) -> str:
        """The package that provides a name. Raises if none does, or several do."""
        if name not in self.claims:
            broken = "".join(f" {f.plugin} ({f.package}) is not loaded: {f.error}." for f in self.failures)
            remedy = broken or (hints.where_to_get(name, THIS_PROGRAM) if self.kind == "model" else "")
            raise InputError(f"{unknown(self.kind, name, sorted(self.claims))}{remedy}")
        if len(self.claims[name]) > 1:
            raise InputError(f"The {self.kind} {name!r} is {self.dispute(name)}.")
        return next(iter(self.claims[name]))

    def dispute(self, name: str) -> str:
        packages = sorted(self.claims[name], key=lambda package: (package != CORE, package))
        return (
            f"claimed by {listed(packages)}; uninstall one, or switch it off with ZOO_DISABLE={packages[-1]}"
        )

    def __getitem__(self, name: str) -> Item:
        package = self.package(name)  # first, since it explains a name that is absent or disputed
        return self.claims[name][package]


class Registry:
    """The models, detectors and exporters of this process, and the plugins that failed to load."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []
        self.models = Namespace[Model]("model", self.failures)
        self.detectors = Namespace[Detector]("detector", self.failures)
        self.exporters = Namespace[Exporter]("export format", self.failures)

    def discover(self, disabled: set[str]) -> None:
        for point in entry_points(group="zoo"):
            package = point.dist.name if point.dist else point.module
            if disabled & {normal(point.name), normal(package)}:
                self.failures.append(Failure(point.name, package, SWITCHED_OFF))
                continue
            try:
                # What a plugin prints must not end up in a user's CSV or JSON.
                with redirect_stdout(sys.stderr):
                    self.add(_offers(point.load()), package)
            except (Exception, SystemExit) as error:
                self.failures.append(Failure(point.name, package, hints.describe(error), error))
        for name in [name for name in self.models.claims if normal(name) in disabled]:
            self.failures += [
                Failure(name, package, SWITCHED_OFF) for package in self.models.claims.pop(name)
            ]

    def clashes(self) -> list[Failure]:
        return [
            Failure(name, listed(sorted(claims)), f"this {namespace.kind} is {namespace.dispute(name)}")
            for namespace in (self.models, self.detectors, self.exporters)
            for name, claims in namespace.claims.items()
            if len(claims) > 1
        ]

    def add(self, items: list[Entry], package: str) -> None:
        """Add all of a package's items, or none."""
        seen = set()
        for item in items:
            namespace = self.namespace_for(item)
            if item.contract > CONTRACT:
                raise InputError(
                    f"{item.name!r} needs contract {item.contract} but this is {CONTRACT}; upgrade {CORE}"
                )
            again = package != THIS_PROGRAM and package in namespace.claims.get(item.name, ())
            if again or (namespace.kind, item.name) in seen:
                raise InputError(f"it offers the {namespace.kind} {item.name!r} twice")
            seen.add((namespace.kind, item.name))
        for item in items:
            self.namespace_for(item).claims.setdefault(item.name, {})[package] = item

    def namespace_for(self, item: object) -> Namespace[Any]:
        for kind, namespace in (Model, self.models), (Detector, self.detectors), (Exporter, self.exporters):
            if isinstance(item, kind):
                return namespace
        raise TypeError(f"expected a zoo.Model, a zoo.Detector or a zoo.Exporter, not {item!r}")


def _offers(plugin: object) -> list[Entry]:
    """All that a plugin's hooks return."""
    # A manager for each plugin, so that an error is known to be that plugin's.
    manager = pluggy.PluginManager("zoo")
    manager.add_hookspecs(contract)
    manager.register(plugin, "plugin")
    found = {caller.name for caller in manager.get_hookcallers(plugin) or ()}
    if misspelt := found - set(HOOKS):
        raise unknown("hook", min(misspelt), HOOKS)
    for name in HOOKS:
        if name not in found and callable(getattr(plugin, name, None)):
            raise InputError(f"its function {name} needs the decorator @zoo.hookimpl")
    if not found:
        raise InputError(f"it has no function named {' or '.join(HOOKS)}, marked with @zoo.hookimpl")
    return [item for name in HOOKS for items in getattr(manager.hook, name)() for item in items]


def normal(name: str) -> str:
    """A package's name as pip compares it."""
    return re.sub(r"[-_.]+", "-", name.strip().lower())


@functools.cache
def registry() -> Registry:
    found = Registry()
    found.discover({normal(name) for name in os.environ.get("ZOO_DISABLE", "").split(",")})
    return found


def register(item: Entry) -> None:
    """Add a model, detector or exporter to this process, without packaging it.

    Args:
        item: A `zoo.Model`, `zoo.Detector` or `zoo.Exporter`. Registering its name again replaces it.

    Example:
        >>> zoo.register(zoo.Model("mine", "my_package.network:MyNetwork"))
    """
    namespace = registry().namespace_for(item)
    if owners := set(namespace.claims.get(item.name, ())) - {THIS_PROGRAM}:
        raise InputError(
            f"The {namespace.kind} {item.name!r} belongs to {listed(owners)}. Choose another name."
        )
    registry().add([item], THIS_PROGRAM)


def resolve(target: Any) -> Any:
    """The class or function that a plugin gave, either itself or as `"package.module:name"`."""
    if not isinstance(target, str):
        return target
    try:
        with redirect_stdout(sys.stderr):
            return pkgutil.resolve_name(target)
    except (Exception, SystemExit) as error:
        raise InputError(f"The plugin's {target} failed to load: {hints.describe(error)}.") from error
