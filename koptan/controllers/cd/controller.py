"""CD: observes the app, lets `release.plan` decide, and writes what differs."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from koptan import restore
from koptan.api.cd import CDSpec, CDStatus
from koptan.api.checkpoint import Checkpoint
from koptan.api.conditions import RELEASED, State
from koptan.api.release import Release
from koptan.compat import cd as compat
from koptan.controllers.cd import budgets, rehearsals
from koptan.controllers.cd.asking import ReleaseChecker
from koptan.controllers.cd.last_counts import LastCounts
from koptan.controllers.cd.monitor import Monitor
from koptan.controllers.cd.observer import Observer, cd_of
from koptan.controllers.cd.prerequisites import Prerequisites
from koptan.controllers.cd.proxies import Proxies, protected_cd_of
from koptan.controllers.cd.revisions import CD, Revisions
from koptan.controllers.cd.routes import Routes
from koptan.controllers.cd.values import ValueKeeper
from koptan.engine.context import Context
from koptan.engine.controller import Controller
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.reasons import Reason
from koptan.release import app, blame, report, routes, values
from koptan.release.judging import error_rate, probation
from koptan.release.observed import ObservedCD
from koptan.release.plan import SECRET_POLL_SECONDS, ReleasePlan, plan
from koptan.release.routes import further_ports
from koptan.release.wanted import exposure

FAILED = Reason.DEPLOYMENT_FAILED
ROUTE_POLL_SECONDS = 2


def _sources_of(cd: Obj) -> list[str]:
    """Its CI and its Databases, as `namespace/name`. One index serves both."""
    spec, status = cd.get("spec", {}), cd.get("status", {})
    used = [one["name"] for one in (spec.get("ci"), *spec.get("databases", [])) if one]
    for role in ("serving", "candidate", "previous"):
        used += status.get(role, {}).get("environment", {}).get("databases", {})
    return [str(Key(key_of(cd).namespace, name)) for name in dict.fromkeys(used)]


class CDController(Controller[CDSpec, CDStatus]):
    kind = kinds.CD
    spec_model = CDSpec
    status_model = CDStatus

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._revisions = Revisions(context)
        self._keeper = ValueKeeper(context, self._revisions)
        self._observer = Observer(context, self._revisions, self._keeper)
        self._routes = Routes(context, self._save_claim)
        self._proxies = Proxies(context)
        self.follow(kinds.SERVICE, lambda change: protected_cd_of(change.new))
        self._checker = ReleaseChecker(context.client, self.queue.add)
        self._monitor = Monitor(context, self.queue.add)
        self._last_counts = LastCounts(context)
        store = context.store
        store.add_index(kinds.CD, "source", _sources_of)
        for kind in (kinds.CI, kinds.DATABASE):
            self.follow(kind, lambda change: store.find(kinds.CD, "source", str(change.key)))
        for kind in (kinds.POD, kinds.JOB):
            self.follow(kind, lambda change: cd_of(change.new or change.sides[0]))
        self.follow_children(
            kinds.DEPLOYMENT, kinds.CRONJOB, kinds.CORE_SERVICE, kinds.INGRESS, kinds.AUTOSCALER
        )

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            for part in (self._checker, self._monitor, self._last_counts):
                part.close()

    def forget(self, key: Key) -> None:
        for part in (self._checker, self._monitor, self._last_counts):
            part.forget(key)

    def report(self, status: CDStatus, problem: Problem) -> None:
        State.of(problem).write(status, RELEASED)
        report.show(status, State.of(problem))

    async def reconcile(self, cd: CD) -> float | None:
        if not cd.status.newest:
            await self._inherit(cd)
        prerequisites = Prerequisites(self.context)
        observed = await self._observer.observe(cd, prerequisites)
        if observed.artifact or cd.status.newest:
            routed = await self._proxies.reconcile(cd, observed, await self._route(cd, observed))
            observed = replace(observed, routed=routed)
        observed = self._with_traffic(cd, observed)
        is_only_held_up = blame.is_only_held_up(cd.spec, observed, datetime.now(UTC))
        observed = replace(observed, is_only_held_up=is_only_held_up)
        observed = await self._observer.prepared(cd, observed, prerequisites)
        step = plan(cd.spec, observed, datetime.now(UTC))
        observed = await self._keeper.keep(cd, observed, step)
        if not step.is_move:
            refusal = await self._apply(cd, step, observed)
            after = replace(await self._observer.refreshed(cd, observed), refusal=refusal)
            if after != observed:
                observed, step = after, plan(cd.spec, after, datetime.now(UTC))
                observed = await self._keeper.keep(cd, observed, step)
        if step.made:
            await self._revisions.add(cd, step.made)
            await self._revisions.prune(cd, step.status)
        cd.status = step.status
        is_counted = any(held.environment.proxy for held in cd.status.held)
        cd.status.prometheus_url = self.context.settings.prometheus_url if is_counted else ""
        if step.is_complete and not observed.refusal:
            self._observer.check_for_leftovers(cd)  # all that is wanted has been taken back
        return self._delay(step, observed)

    def _with_traffic(self, cd: CD, observed: ObservedCD) -> ObservedCD:
        self._last_counts.save(cd, observed)
        return replace(
            observed,
            finding=self._monitor.finding(cd, observed),
            is_narrowed=self._routes.is_narrowed(cd),
            answers=self._checker.answers(cd, observed),
        )

    async def _inherit(self, cd: CD) -> None:
        service = self.context.store.get(kinds.SERVICE, cd.namespace, app.service_name(cd.obj))
        # Also those of a deleted namesake, which Kubernetes' collector can miss.
        kept = await self._revisions.take_back(cd)
        is_its_cd = service is not None and names.is_owned_by(cd.obj, service)
        if is_its_cd and (checkpoint := restore.restored_checkpoint(service)):
            await self._resume(cd, checkpoint, kept)
        else:
            compat.inherit(cd.obj, cd.spec, cd.status, self._observer.artifact_of(cd), service)

    async def _resume(self, cd: CD, checkpoint: Checkpoint, kept: list[Release]) -> None:
        """Does nothing for a copy of a Service, which then has a first release of its own."""
        serving = restore.serving_release(cd.spec, checkpoint, kept)
        if serving is None:
            return
        prerequisites = Prerequisites(self.context)
        for held in filter(None, (checkpoint.serving, checkpoint.failed)):
            await prerequisites.check_logins(cd, held)
        logins = prerequisites.login_revisions(cd, [checkpoint.serving])
        copies = await self._keeper.copies_of(cd)
        has_values = all(
            key in copies.data for key in serving.values.values() if values.is_copy(key)
        )
        has_data = restore.has_its_data(checkpoint, serving, cd.namespace, logins)
        if has_values and has_data and await prerequisites.has_generated(cd, serving):
            prerequisites.readdress(cd, serving, checkpoint.serving)
            await self._revisions.add(cd, serving)
            restore.resume_releases(cd.status, checkpoint, [*kept, serving])

    async def _route(self, cd: CD, observed: ObservedCD) -> State:
        try:
            ports = further_ports(cd.spec, *(one.settings for one in observed.releases.values()))
            serving = observed.app(cd.status.serving)
            is_h2c = routes.speaks_h2c(serving.release.settings if serving else cd.spec)
            only = probation.only_release(cd.spec, observed, datetime.now(UTC))
            expose = exposure(cd.spec, observed)
            return await self._routes.reconcile(cd, expose, ports, is_h2c, only)
        except Problem as problem:
            self.tell_conflict(cd, problem)
            return State.of(problem)

    async def _save_claim(self, cd: CD) -> None:
        """The rest of the status still describes the generation before."""
        generation = cd.status.observed_generation
        cd.status.observed_generation = cd.obj.get("status", {}).get("observedGeneration", 0)
        await self.save(cd)
        cd.status.observed_generation = generation

    async def _apply(self, cd: CD, step: ReleasePlan, observed: ObservedCD) -> State | None:
        """Returns the cluster's refusal, if there is one."""
        children = self.context.children
        try:
            for kind, name in step.unwanted:
                if live := self.context.store.get(kind, cd.namespace, name):
                    await children.delete(kind, live, cd.obj, "NotWanted")
            for kind, name in step.in_the_way:
                if live := self.context.store.get(kind, cd.namespace, name):
                    await children.delete(kind, live, None, "InTheWay")
            await budgets.keep_for_command(self.context, cd, step)
            for pod in error_rate.witnesses(step.status, cd.spec, observed):
                # A quota may refuse it, and the trial then goes on with none.
                with suppress(Problem):
                    await children.create(kinds.POD, pod, cd.obj, FAILED)
            if step.job:
                await children.create(kinds.JOB, step.job, cd.obj, FAILED)
            if step.autoscaler:
                await self._hand_replicas_over(cd, step.autoscaler)
            for deployment in step.deployments:
                await self._drop_rolling_update(cd, deployment)
            await self._apply_all(cd, kinds.DEPLOYMENT, step.deployments)
            if step.autoscaler:
                await children.apply(kinds.AUTOSCALER, step.autoscaler, cd.obj, FAILED)
            await self._apply_all(cd, kinds.CRONJOB, step.cron_jobs)
            await budgets.keep_for_processes(self.context, cd, step)
            if step.trial:
                await rehearsals.start(self.context, cd, step.trial, observed.copies)
        except Problem as problem:
            self.tell_conflict(cd, problem)
            return State.of(problem)
        return None

    async def _apply_all(self, cd: CD, kind: Kind, objects: list[Obj]) -> None:
        for obj in objects:
            wanted = app.with_copies(obj, cd.obj, self.context.settings.annotation_deny_prefixes)
            await self.context.children.apply(kind, wanted, cd.obj, FAILED, reclaim=True)

    async def _drop_rolling_update(self, cd: CD, wanted: Obj) -> None:
        """An apply can't remove the server's own maxSurge, which Recreate does not allow."""
        strategy, key = wanted["spec"]["strategy"], key_of(wanted)
        if strategy["type"] != "Recreate":
            return
        live = self.context.store.get(kinds.DEPLOYMENT, *key)
        if live and names.is_owned_by(live, cd.obj) and live["spec"]["strategy"] != strategy:
            changes = {"spec": {"strategy": {**strategy, "rollingUpdate": None}}}
            patched = await self.context.client.patch(kinds.DEPLOYMENT, *key, changes)
            self.context.store.put(kinds.DEPLOYMENT, patched)

    async def _hand_replicas_over(self, cd: CD, autoscaler: Obj) -> None:
        """Without a second manager, leaving the field out would scale the app to one Pod."""
        store = self.context.store
        live = store.get(kinds.DEPLOYMENT, *cd.key)
        if live and names.is_owned_by(live, cd.obj) and not store.get(kinds.AUTOSCALER, *cd.key):
            replicas = max(live["spec"]["replicas"], autoscaler["spec"]["minReplicas"])
            await self.context.children.share(
                kinds.DEPLOYMENT, live, cd.obj, {"replicas": replicas}, "autoscaling"
            )

    def _delay(self, step: ReleasePlan, observed: ObservedCD) -> float | None:
        """No watch tells of a Secret, a claim, a policy, a budget or an HTTPRoute."""
        blockers = (observed.obstacle, observed.refusal, observed.routed)
        delays = [] if step.delay is None else [step.delay]
        if any(state and state.has_failed for state in blockers) or observed.lost_data:
            delays.append(self.context.settings.retry_interval)
        if step.status.has_budgets or step.status.route_kind == kinds.HTTPROUTE.name:
            is_new = observed.routed.message.endswith(routes.NOT_ACCEPTED_YET)
            delays.append(ROUTE_POLL_SECONDS if is_new else self.context.settings.sync_period)
        if observed.routed.reason == Reason.PROTECTED:
            delays.append(SECRET_POLL_SECONDS)
        return min(delays, default=None)
