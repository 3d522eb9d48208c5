"""Knows which apps' failures an Alert would send."""

from collections.abc import Callable
from contextlib import suppress

from pydantic import ValidationError

from koptan.alerts.intake import selects
from koptan.api.alert import AlertSpec
from koptan.engine.store import Change, Store
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj, key_of
from koptan.release.app import service_name


class AlertCoverage:
    """The specs are kept parsed, as an Alert's status can be large, and changes often."""

    def __init__(self, store: Store, wake: Callable[[Key], None]) -> None:
        self._store = store
        self._wake = wake
        self._specs: dict[str, dict[str, AlertSpec]] = {}  # by namespace and name
        store.subscribe(kinds.ALERT, self._note)

    def covers(self, cd: Obj) -> bool:
        namespace = key_of(cd).namespace
        specs = self._specs.get(namespace, {}).values()
        service = self._store.get(kinds.SERVICE, namespace, service_name(cd)) if specs else None
        return service is not None and any(selects(spec, service) for spec in specs)

    def _note(self, change: Change) -> None:
        namespace, name = change.key
        specs = self._specs.pop(namespace, {})
        before = specs.pop(name, None)
        with suppress(ValidationError):
            spec = AlertSpec.model_validate(change.new.get("spec")) if change.new else None
            if spec and not spec.suspend and "CDFailed" in (spec.events or ["CDFailed"]):
                specs[name] = spec
        if specs:
            self._specs[namespace] = specs
        if specs.get(name) != before:
            for key in self._store.keys(kinds.CD, namespace):
                self._wake(key)
