"""Writes an owner's children: only what differs, and never what belongs to someone else."""

import time
from collections.abc import Callable

from koptan import metrics
from koptan.engine.adoption import RESTORED, is_leftover, koptan_kind_of, may_take_back
from koptan.engine.contests import Contests, last_other_manager
from koptan.engine.drift import covers, reclaimed_fields
from koptan.engine.events import Recorder, audit
from koptan.engine.store import Store, version_of
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Kind, Obj, key_of

_UNSETTLED_LIMIT = 5000


class NameTaken(Problem):
    pass


class Children:
    """`reason` is the condition reason of the Problem raised when a write is refused."""

    def __init__(
        self, client: Client, store: Store, events: Recorder, allow_force_adopt: bool
    ) -> None:
        # For each kind of owner: has one reconciled again after so many seconds.
        self.wake_later: dict[str, Callable[[Key, float], None]] = {}
        self._events = events
        self._contests = Contests()
        self._client = client
        self._store = store
        self._allow_force_adopt = allow_force_adopt
        # Versions that differ even after an apply because a webhook changes them.
        self._unsettled: dict[str, int] = {}

    async def lookup(self, kind: Kind, key: Key) -> Obj | None:
        """From the store if it is there. One that is not Koptan's is never there, so ask."""
        cached = self._store.get(kind, *key) if self._store.tracks(kind) else None
        return cached or await self._client.get(kind, *key)

    async def apply(
        self, kind: Kind, desired: Obj, owner: Obj, reason: str, *, reclaim: bool = False
    ) -> Obj:
        """Create the child or bring it in line. `reclaim` also undoes edits of its fields."""
        key = key_of(desired)
        desired = _owned(desired, owner)
        annotations = {**names.annotations_of(desired), names.APPLIED: names.fingerprint(desired)}
        desired["metadata"]["annotations"] = annotations
        live = await self.lookup(kind, key)
        if live is None:
            # With a version, an apply would still create; but it can't overwrite a namesake
            # that appeared since the look-up.
            desired["metadata"]["resourceVersion"] = "1"
            return await self._write("create", kind, desired, owner, reason, "Missing")
        live = await self.take_back(kind, live, owner, names.labels_of(desired))
        adopting = self._must_adopt(kind, live, owner, reason)
        if not adopting and self._is_current(live, desired):
            return live
        if adopting:
            live = await self._adopt(kind, live, desired, owner)
        applied, uid = names.annotations_of(live).get(names.APPLIED), live["metadata"]["uid"]
        drifted = applied == annotations[names.APPLIED]
        wait = self._contests.wait(uid, time.monotonic()) if drifted else 0
        if wait:
            await self._back_off(kind, live, owner, wait)
            return live
        if applied == RESTORED or (reclaim and (drifted or applied is None)):
            live = await self._reclaim(kind, live, desired, applied == RESTORED)
        desired["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
        desired["metadata"]["uid"] = uid
        why = "Drift" if drifted else "Changed"
        written = await self._write("update", kind, desired, owner, reason, why)
        if drifted:
            self._contests.repaired(uid, time.monotonic())
        return written

    async def take_back(self, kind: Kind, live: Obj, owner: Obj, labels: dict[str, str]) -> Obj:
        """Own the object again if it is this owner's child from before a restore."""
        if not may_take_back(live, owner, labels):
            return live
        # Our copy of the owner may be the one that was replaced, or is being deleted.
        owner_kind = koptan_kind_of(owner)
        assert owner_kind
        present = (await self._client.get(owner_kind, *key_of(owner)) or {}).get("metadata", {})
        if present.get("uid") != owner["metadata"]["uid"] or "deletionTimestamp" in present:
            raise ApiError(409, f"the {owner['kind']} has changed")
        others = [o for o in live["metadata"].get("ownerReferences", []) if not o.get("controller")]
        metadata = {
            "ownerReferences": [*others, names.reference_to(owner)],
            "resourceVersion": live["metadata"]["resourceVersion"],
        }
        if names.APPLIED in names.annotations_of(live):
            metadata["annotations"] = {names.APPLIED: RESTORED}
        try:
            adopted = await self._client.patch(kind, *key_of(live), {"metadata": metadata})
        except ApiError as error:
            if (kind, error.status) != (kinds.REVISION, 422):
                raise
            adopted = await self._recreate_revision(live, metadata["ownerReferences"])
        _count("adopt", kind, key_of(live), owner, "Restored")
        return self._remember(kind, adopted)

    async def take_all_back(self, kind: Kind, owner: Obj, labels: dict[str, str]) -> list[Obj]:
        """The same for each object with these labels. Returns those that the owner then has."""
        selector = ",".join(f"{label}={value}" for label, value in labels.items())
        found = await self._client.list_all(kind, key_of(owner).namespace, labels=selector)
        taken = [await self.take_back(kind, live, owner, labels) for live in found]
        return [obj for obj in taken if names.is_owned_by(obj, owner)]

    async def create(self, kind: Kind, desired: Obj, owner: Obj, reason: str) -> Obj:
        """Create the child, or return the one of that name that this owner already made."""
        key = key_of(desired)
        try:
            created = await self._client.create(kind, _owned(desired, owner))
        except ApiError as error:
            live = await self._client.get(kind, *key) if error.status == 409 else None
            if live is None:
                raise self._failure(error, kind, key, owner, reason) from None
            live = await self.take_back(kind, live, owner, names.labels_of(desired))
            if self._must_adopt(kind, live, owner, reason):
                return await self._adopt(kind, live, _owned(desired, owner), owner)
            audit("skip", kind.name, key, owner, "AlreadyExists")
            return self._remember(kind, live)
        _count("create", kind, key, owner, "Missing")
        return self._remember(kind, created)

    async def share(self, kind: Kind, live: Obj, owner: Obj, spec: Obj, purpose: str) -> None:
        """Set fields under a second manager, so that they stay when `apply` leaves them out."""
        body = kind.new(*key_of(live), spec=spec)
        body["metadata"]["uid"] = live["metadata"]["uid"]
        self._remember(kind, await self._client.apply(kind, body, f"{names.MANAGER}-{purpose}"))
        _count("update", kind, key_of(live), owner, "Shared")

    async def delete(self, kind: Kind, obj: Obj, owner: Obj | None, why: str) -> None:
        """Delete this very object. With an owner, only if it controls the object."""
        if obj["metadata"].get("deletionTimestamp"):
            return
        if owner and not names.is_owned_by(obj, owner):
            return
        key = key_of(obj)
        try:
            answer = await self._client.delete(kind, *key, uid=obj["metadata"]["uid"])
        except ApiError:
            metrics.CLEANUPS.labels(kind.name, "error").inc()
            raise
        if answer is not None:
            metrics.CLEANUPS.labels(kind.name, "deleted").inc()
            audit("delete", kind.name, key, owner, why)
        left = answer.get("metadata", {}) if answer else {}
        if answer and (left.get("deletionGracePeriodSeconds") or left.get("finalizers")):
            self._remember(kind, answer)
        elif self._store.tracks(kind):
            self._store.drop(kind, key, version_of(obj))

    def _is_current(self, live: Obj, desired: Obj) -> bool:
        applied = names.annotations_of(live).get(names.APPLIED)
        if applied != names.annotations_of(desired)[names.APPLIED]:
            return False
        known = self._unsettled.get(live["metadata"]["uid"]) == _spec_version(live)
        return known or covers(live, desired)

    def _must_adopt(self, kind: Kind, live: Obj, owner: Obj, reason: str) -> bool:
        """False if the owner has the object; True if it may take it. Otherwise, raises."""
        if names.is_owned_by(live, owner):
            return False
        key = key_of(live)
        if is_leftover(live, owner):
            raise Leftover(kind, live)
        asked = names.annotations_of(owner).get(names.FORCE_ADOPT, "false") != "false"
        if asked and self._allow_force_adopt:
            return True
        metrics.CHILD_WRITES.labels(kind.name, "conflict").inc()
        audit("conflict", kind.name, key, owner, "NotOwned")
        raise NameTaken(
            reason,
            f'{kind.name} "{key.name}" already exists and is not owned by this {owner["kind"]},'
            " so Koptan leaves it alone; delete it or choose another name",
        )

    async def _adopt(self, kind: Kind, live: Obj, desired: Obj, owner: Obj) -> Obj:
        metadata = {field: desired["metadata"][field] for field in ("ownerReferences", "labels")}
        metadata["resourceVersion"] = live["metadata"]["resourceVersion"]
        adopted = await self._client.patch(kind, *key_of(live), {"metadata": metadata})
        _count("adopt", kind, key_of(live), owner, "ForceAdopt")
        return self._remember(kind, adopted)

    async def _recreate_revision(self, live: Obj, owners: list[Obj]) -> Obj:
        """A revision's data is immutable, and any patch respells JSON that Go did not write."""
        key = key_of(live)
        copy = kinds.REVISION.new(*key, revision=live["revision"], data=live["data"])
        copy["metadata"] |= {"labels": names.labels_of(live), "ownerReferences": owners}
        await self._client.delete(kinds.REVISION, *key, uid=live["metadata"]["uid"])
        return await self._client.create(kinds.REVISION, copy)

    async def _back_off(self, kind: Kind, live: Obj, owner: Obj, seconds: float) -> None:
        self.wake_later[owner["kind"]](key_of(owner), seconds)
        if not self._contests.is_news(live["metadata"]["uid"]):
            return
        key = key_of(live)
        manager = last_other_manager(await self._client.get(kind, *key) or live)
        audit("conflict", kind.name, key, owner, "Contested")
        note = (
            f'"{manager}" keeps changing {kind.name} "{key.name}", so Koptan waits {seconds:.0f} s'
            " before it undoes that again; stop that controller, or make the change on the Service"
        )
        self._events.post(owner, "Contested", note, warning=True)

    async def _reclaim(self, kind: Kind, live: Obj, desired: Obj, is_restored: bool) -> Obj:
        whole = await self._client.get(kind, *key_of(live))
        managed = whole["metadata"].get("managedFields", []) if whole else []
        fields = reclaimed_fields(managed, desired, is_restored)
        if not fields:
            return live
        metadata = {"managedFields": fields, "resourceVersion": live["metadata"]["resourceVersion"]}
        return await self._client.patch(kind, *key_of(live), {"metadata": metadata})

    async def _write(
        self, action: str, kind: Kind, desired: Obj, owner: Obj, reason: str, why: str
    ) -> Obj:
        key = key_of(desired)
        try:
            written = await self._client.apply(kind, desired)
            if kind == kinds.SERVICE:
                written = await self._without_other_variables(written, desired)
        except ApiError as error:
            raise self._failure(error, kind, key, owner, reason) from None
        _count(action, kind, key, owner, why)
        del desired["metadata"]["resourceVersion"]
        self._unsettled.pop(written["metadata"]["uid"], None)
        if not covers(written, desired):
            if len(self._unsettled) >= _UNSETTLED_LIMIT:
                self._unsettled.clear()
            self._unsettled[written["metadata"]["uid"]] = _spec_version(written)
        return self._remember(kind, written)

    async def _without_other_variables(self, service: Obj, desired: Obj) -> Obj:
        """An apply leaves those that nobody owns, as after 0.2.0, which owned only the list."""
        wanted = desired["spec"].get("env")
        if wanted is None or len(service["spec"].get("env", [])) == len(wanted):
            return service
        return await self._client.patch(kinds.SERVICE, *key_of(service), {"spec": {"env": wanted}})

    def _failure(self, error: ApiError, kind: Kind, key: Key, owner: Obj, reason: str) -> Exception:
        metrics.CHILD_WRITES.labels(kind.name, "error").inc()
        if not error.is_refusal:
            return error
        audit("refuse", kind.name, key, owner, reason)
        return Problem(reason, f'the cluster refused {kind.name} "{key.name}": {error.message}')

    def _remember(self, kind: Kind, obj: Obj) -> Obj:
        if self._store.tracks(kind):
            self._store.put(kind, obj)
        return obj


class Leftover(Exception):
    """A child of an earlier owner of the same name.

    Kubernetes' collector never removes it if the owner was replaced while its watch was down.
    """

    def __init__(self, kind: Kind, obj: Obj) -> None:
        super().__init__(f"{kind.name} {key_of(obj)} belongs to an earlier owner")
        self.kind = kind
        self.obj = obj


def _owned(desired: Obj, owner: Obj) -> Obj:
    labels = {**names.labels_of(desired), names.MANAGED_BY_LABEL: names.MANAGER}
    metadata = {
        **desired["metadata"],
        "labels": labels,
        "ownerReferences": [
            *desired["metadata"].get("ownerReferences", []),
            names.reference_to(owner),
        ],
    }
    return {**desired, "metadata": metadata}


def _spec_version(obj: Obj) -> int:
    return int(obj["metadata"].get("generation") or version_of(obj))


def _count(action: str, kind: Kind, key: Key, owner: Obj, why: str) -> None:
    metrics.CHILD_WRITES.labels(kind.name, action).inc()
    audit(action, kind.name, key, owner, why)
