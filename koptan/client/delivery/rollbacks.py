"""Going back to an earlier release, and forward again. Only `spec.rollbackTo` changes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from koptan.api.release import Record, Release
from koptan.client.data.users import data_uses
from koptan.client.delivery.releases import (
    Difference,
    differences,
    differences_to_spec,
    number_of,
    record_of,
)
from koptan.client.editing import changes
from koptan.client.state.chain import Chain, read_chain, read_if_allowed, read_release, read_serving
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Kind
from koptan.reasons import Reason
from koptan.release import copies, rollback, values
from koptan.release.copies import ValueCopies
from koptan.release.rehearsal import verdicts

MIN_PREFIX = 4


@dataclass(frozen=True)
class Rollback:
    record: Record
    target: str  # for spec.rollbackTo
    differences: list[Difference]
    # The variables and files whose values of that release are no longer kept.
    present_values: list[str]
    data: Sequence[tuple[Kind, str]] = ()  # the Databases and claims that it needs
    warning: str = ""  # why it may not work on the data as that is now

    @property
    def is_whole(self) -> bool:
        """False if only the image goes back."""
        return number_of(self.target) is not None


async def choose(client: Client, key: Key, wanted: str = "") -> Rollback:
    """`wanted` is a release, a commit or a digest. Default: the good release before."""
    chain = await read_chain(client, key)
    serving = await read_serving(client, chain)
    usable = await _usable_values(client, key)
    if wanted.lower() == chain.spec.rollback_to:
        wanted = _first_run_of(chain) or wanted
    if wanted:
        chosen = await _named(client, chain, wanted, serving, usable)
    else:
        chosen = await _good_one_before(client, chain, serving, usable)
    await _refuse_if_its_data_is_gone(client, key, chosen)
    return replace(chosen, warning=warning_for(chain, chosen.record.release))


def warning_for(chain: Chain, number: int) -> str:
    """Empty unless a rehearsal has shown that this release, or a later one, fails on the data."""
    row = verdicts.broken_by(chain.rollout.releases, number)
    if not (row and row.rehearsal):
        return ""
    name, cause = chain.key.name, row.rehearsal.cause.partition("\n")[0]
    restore = f"--before {name}/v{row.release}"
    only = chain.spec.databases[0].name if len(chain.spec.databases) == 1 else "DATABASE"
    return (
        f"in a rehearsal, v{row.rehearsal.against} of {name} did not work on the data as"
        f" v{row.release} migrated it ({cause}). To take the data back too, and lose what was"
        f" written since: `koptan db restore {only} {restore}`; MySQL needs --backup instead"
    )


def refuse_unless(anyway: bool, warning: str) -> None:
    if warning and not anyway:
        raise Problem(
            Reason.INCOMPATIBLE_DATA,
            f"nothing was rolled back: {warning}. After that, or to go on with the data as it is,"
            " run `koptan rollback` with --anyway",
        )


async def roll_back(client: Client, key: Key, wanted: str = "", anyway: bool = False) -> Rollback:
    chosen = await choose(client, key, wanted)
    refuse_unless(anyway, chosen.warning)
    await changes.ask(client, key, spec={"rollbackTo": chosen.target})
    return chosen


async def release(client: Client, key: Key) -> list[Difference]:
    """End the rollback. Returns what will change."""
    chain = await read_chain(client, key)
    serving = await read_serving(client, chain)
    await changes.ask(client, key, spec={"rollbackTo": None})
    return differences_to_spec(chain, serving) if serving else []


@asynccontextmanager
async def revoking(client: Client, key: Key, variables: Sequence[str]) -> AsyncIterator[None]:
    """Around an edit of those variables: afterwards, nothing goes back to a value of before."""
    name = values.secret_name(names.cd_name(key.name))
    secret = await client.get(kinds.SECRET, key.namespace, name) if variables else None
    kept = ValueCopies.parse(secret).data if secret else {}
    old = {one for one in kept if any(values.is_key_of(one, variable) for variable in variables)}
    yield
    while old and (secret := await client.get(kinds.SECRET, key.namespace, name)):
        present = ValueCopies.parse(secret)
        marks = {copies.REVOKED: " ".join(sorted(present.revoked | old))}
        metadata = {"annotations": marks, "resourceVersion": present.version}
        try:
            await client.patch(kinds.SECRET, key.namespace, name, {"metadata": metadata})
            return
        except ApiError as error:
            if error.status != 409:
                raise


def earlier_releases(chain: Chain) -> list[Record]:
    """The good releases before the one that serves, newest first.

    One that ran an earlier release again counts as that one, so a second rollback goes on. While
    a release is on its way, the one that serves is itself the release before.
    """
    status, candidate = chain.status, chain.rollout.candidate
    rows = {record.release: record for record in status.releases}
    number = status.serving.release if status.serving else 0
    if candidate and candidate.stage != "Failed" and not candidate.pinned:
        number += 1
    else:
        while number in rows and 0 < rows[number].same_as < number:
            number = rows[number].same_as
    return [row for row in rows.values() if row.release < number and row.result == "Succeeded"]


def of_image(chain: Chain, wanted: str) -> Record:
    start = wanted.lower().removeprefix("sha256:")
    if len(start) < MIN_PREFIX:
        raise Problem(Reason.NO_RELEASE, f"give at least {MIN_PREFIX} digits of a commit or digest")
    found = [
        record
        for record in chain.status.releases
        if record.digest
        and (record.revision.startswith(start) or record.digest.startswith(f"sha256:{start}"))
    ]
    if not found:
        history = f"`koptan history {chain.key.name}` lists them"
        raise Problem(Reason.NO_RELEASE, f"no recent release matches {wanted!r}; {history}")
    if len(commits := sorted({short(record.revision) for record in found})) > 1:
        raise Problem(
            Reason.NO_RELEASE, f"{wanted!r} matches {' and '.join(commits)}; give more digits"
        )
    return next((record for record in found if record.result == "Succeeded"), found[0])


async def _named(
    client: Client,
    chain: Chain,
    wanted: str,
    serving: Release | None,
    usable: frozenset[str] | None,
) -> Rollback:
    key, number = chain.key, number_of(wanted)
    if number is None:
        option = _of_an_image(chain, of_image(chain, wanted), serving)
    else:
        record, release = record_of(chain, number), await read_release(client, key, number)
        if release is None:
            raise _not_kept(key, record)
        option = _option(chain, record, release, serving, usable)
    if not _changes_something(option, chain, is_named=True):
        raise Problem(Reason.NO_CHANGE, f"{key.name} runs that already, so nothing would change")
    return option


async def _good_one_before(
    client: Client, chain: Chain, serving: Release | None, usable: frozenset[str] | None
) -> Rollback:
    for record in earlier_releases(chain):
        release = await read_release(client, chain.key, record.release)
        if release or record.digest:
            option = _option(chain, record, release, serving, usable)
            if _changes_something(option, chain):
                return option
    raise Problem(
        Reason.NO_RELEASE,
        f"{chain.key.name} has no earlier release that ran and that differs from the one that"
        f" serves; `koptan history {chain.key.name}` lists them",
    )


def _first_run_of(chain: Chain) -> str:
    """The release that the present rollback made. Pointing to it undoes the changes since."""
    number = chain.spec.rollback_release
    rows = [row for row in chain.status.releases if number and row.same_as == number]
    return f"v{rows[0].release}" if rows else ""


def _option(
    chain: Chain,
    record: Record,
    release: Release | None,
    serving: Release | None,
    usable: frozenset[str] | None,
) -> Rollback:
    if release is None:
        return _of_an_image(chain, record, serving)  # only its image was recorded
    lost = rollback.lost_parts(release, set(release.values.values()) if usable is None else usable)
    if serving:
        kept = rollback.parts_of(release).keys() | rollback.parts_of(serving).keys()
        release = rollback.merged(
            release, serving, [p for p in kept if not rollback.is_among(p, lost)]
        )
    found = differences(serving, release) if serving else []
    present = [values.name_of(part) or part for part in lost]
    data = data_uses(chain.key, release.settings)
    return Rollback(record, f"v{record.release}", found, present, data)


def _of_an_image(chain: Chain, record: Record, serving: Release | None) -> Rollback:
    found = []
    if serving:
        # What a rollback to a release holds back comes again, as the present settings hold.
        found = [one for one in differences_to_spec(chain, serving) if one.what != "image"]
        found[:0] = differences(serving, serving.model_copy(update={"artifact": record.artifact()}))
    return Rollback(record, record.digest, found, [])


def _changes_something(option: Rollback, chain: Chain, is_named: bool = False) -> bool:
    """Also if it ends a release that is on its way, or is named in order to give up a failed one.

    With no release read, digests decide.
    """
    held, candidate = chain.status.serving, chain.rollout.candidate
    if option.target == chain.spec.rollback_to:
        return False
    if is_named and (candidate or chain.rollout.skipped):
        return True
    is_coming = candidate is not None and candidate.stage != "Failed"
    return bool(option.differences) or is_coming or not held or held.digest != option.record.digest


async def _refuse_if_its_data_is_gone(client: Client, key: Key, chosen: Rollback) -> None:
    digest = short(chosen.record.digest)
    for kind, name in chosen.data:
        if not await client.get(kind, key.namespace, name):
            raise Problem(
                Reason.NO_RELEASE,
                f'{chosen.target} uses {kind.name} "{name}", which is gone; to run its image'
                f" with the present settings: koptan rollback {key.name} --to {digest}",
            )


async def _usable_values(client: Client, key: Key) -> frozenset[str] | None:
    """None for a user who may not read them."""
    name = values.secret_name(names.cd_name(key.name))
    secret = await read_if_allowed(client, kinds.SECRET, key.namespace, name)
    return ValueCopies.parse(secret).usable if secret else None


def _not_kept(key: Key, record: Record) -> Problem:
    return Problem(
        Reason.NO_RELEASE,
        f"the settings of v{record.release} are not kept; to run its image with the present ones:"
        f" koptan rollback {key.name} --to {short(record.digest or record.revision)}",
    )
