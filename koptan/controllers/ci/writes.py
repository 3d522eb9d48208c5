"""What the CI controller creates and deletes: Pods, their Secrets, and cache claims."""

import time

from koptan.build import git_login, progress
from koptan.build import pod as pods
from koptan.build.actions import Removal, StartPod
from koptan.build.diagnosis import cure_for_refusal
from koptan.build.observed import NotYet, ObservedCI
from koptan.build.request import WantedBuild
from koptan.build.steps import BuildJob
from koptan.compat.ciplugin import tighten
from koptan.engine.context import Context
from koptan.engine.store import version_of
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import ApiError
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason


class CIWrites:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def start(
        self, build: WantedBuild, start: StartPod, observed: ObservedCI
    ) -> tuple[str, Pod | Problem | NotYet]:
        """The cache claim, if there is one; and the Pod, or the reason why there is none."""
        children, ci, claim = self._context.children, observed.ci, ""
        await self.confirm_current(ci)
        try:
            logins = start.parts.credentials.logins
            if logins and logins.rewritten:
                secret = logins.as_secret(pods.rewritten_logins_key(build))
                await children.apply(kinds.SECRET, secret, ci, Reason.REGISTRY_CREDENTIALS)
            if uses := start.parts.credentials.app_uses:
                minted = await git_login.minted_secret(self._context.tokens, build, uses)
                await children.apply(kinds.SECRET, minted, ci, Reason.BUILD_FAILED)
            job = BuildJob(build, self._context.settings, self._context.network)
            # The step that pulls with the login must not open what a preview's code has stored.
            if start.claim and not pods.private_bases(job, start.parts):
                claim = await self._claim(ci, build, start.claim, observed.status.cache_claim)
            desired = pods.build_pod(job, start.parts, start.name, start.number, claim=claim)
            git_login.attach(desired, build, start.parts.credentials.git_user, uses)
            for pinned in build.plugins:
                plugin = self._context.store.get(kinds.CIPLUGIN, build.ci.namespace, pinned.name)
                if plugin:
                    tighten(desired, plugin)
            return claim, Pod.parse(
                await children.create(kinds.POD, desired, ci, Reason.BUILD_FAILED)
            )
        except Problem as problem:
            return claim, _explained(problem, observed)

    async def remove(self, ci: Obj, removals: list[Removal]) -> None:
        if not all(progress.is_over(removal.pod) for removal in removals):
            await self.confirm_current(ci)
        for pod, why in removals:
            await self._context.children.delete(kinds.POD, pod.obj, ci, why)

    async def confirm_current(self, ci: Obj) -> None:
        """Raise a conflict if the server has a newer CI, or none.

        Only a write of the status shows that the store is behind, and a Pod is made before that
        write. From an old copy, a commit would be built again, or a wanted build be stopped.
        """
        key, store = key_of(ci), self._context.store
        live = await self._context.client.get(kinds.CI, *key)
        if live and version_of(live) == version_of(ci):
            return
        if live:
            store.put(kinds.CI, live)
        raise ApiError(409, f"CI {key} has changed")

    async def _claim(self, ci: Obj, build: WantedBuild, desired: Obj, known: str) -> str:
        """The name of the claim to mount. A build that gets none goes without."""
        is_default = build.options.cache_volume is None
        if is_default and key_of(desired).name != known and not await self._has_storage(desired):
            return ""
        try:
            claim = await self._context.children.create(
                kinds.CLAIM, desired, ci, Reason.BUILD_FAILED
            )
        except Problem:
            if is_default:
                return ""
            raise
        return "" if claim["metadata"].get("deletionTimestamp") else key_of(claim).name

    async def _has_storage(self, claim: Obj) -> bool:
        """By a dry run: with no default class, a real claim could take an admin's spare volume."""
        path = kinds.CLAIM.path(key_of(claim).namespace)
        try:
            tried = await self._context.client.request(
                "POST", path, body=claim, params={"dryRun": "All"}
            )
        except ApiError as error:
            if error.status == 409 or error.is_refusal:
                return error.status == 409
            raise
        return bool(tried["spec"].get("storageClassName"))

    async def drop_claim(self, ci: Obj, name: str) -> None:
        claim = await self._context.client.get(kinds.CLAIM, key_of(ci).namespace, name)
        if claim:
            await self._context.children.delete(kinds.CLAIM, claim, ci, "Unwanted")


def _explained(refusal: Problem, observed: ObservedCI) -> Problem | NotYet:
    is_held = any(progress.holds_quota(pod, time.time()) for pod in observed.pods)
    if "exceeded quota" in refusal.message and is_held:
        return NotYet("Waiting for the last build to free its share of the quota")
    cure = cure_for_refusal(refusal.message)
    return Problem(Reason.BUILD_FAILED, f"{refusal.message}; {cure}") if cure else refusal
