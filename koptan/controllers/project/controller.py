"""Project: reads its file at each commit, and keeps the Services and Databases that it lists."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from koptan.api.base import timestamp
from koptan.api.conditions import State
from koptan.api.database import DatabaseSpec
from koptan.api.project import ProjectSpec, ProjectStatus
from koptan.api.service import Source
from koptan.controllers.project import departed, objects, previewing, reports
from koptan.controllers.project.commits import Commits, Project, ReadCommit
from koptan.engine.context import Context
from koptan.engine.controller import Controller
from koptan.engine.store import Change
from koptan.engine.tenancy import namespace_problem
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Obj, key_of
from koptan.project import grants, members, plan, taking
from koptan.project.document import Document, Mistake
from koptan.project.members import Layered
from koptan.project.plan import ObservedMember
from koptan.project.product import Part, Product, path_of, product_of
from koptan.reasons import Reason
from koptan.source import refs
from koptan.source.remote import Remote
from koptan.source.url import identity_of


def _project_of(obj: Obj) -> list[Key]:
    name = names.labels_of(obj).get(names.PROJECT_LABEL)
    return [Key(key_of(obj).namespace, name)] if name else []


def _projects(change: Change) -> list[Key]:
    return _project_of(change.new or change.sides[0])


def _parent(project: Obj) -> list[str]:
    link = project["spec"].get("previewOf")
    return [str(Key(key_of(project).namespace, link["name"]))] if link else []


def _service_names(project: Obj) -> list[str]:
    status, namespace = project.get("status", {}), key_of(project).namespace
    known = [*status.get("former", {}), *(one["service"] for one in status.get("services", []))]
    return [str(Key(namespace, name)) for name in known]


def _granted(product: Product, spec: ProjectSpec, own_host: str) -> Product:
    for use in grants.lacking(product, spec.allow, own_host):
        raise grants.refusal(product, use)
    return product


class ProjectController(Controller[ProjectSpec, ProjectStatus]):
    kind = kinds.PROJECT
    spec_model = ProjectSpec
    status_model = ProjectStatus

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._commits = Commits(context, self.queue.add)
        self.poller = self._commits.poller
        # A hash of the specs that the API server last found sound.
        self._checked: dict[Key, str] = {}
        store = context.store
        store.add_index(
            self.kind, "repository", lambda p: [identity_of(p["spec"]["source"]["repo"])]
        )
        store.add_index(self.kind, "parent", _parent)
        self.follow(self.kind, lambda change: store.find(self.kind, "parent", str(change.key)))
        for kind in taking.KINDS.values():
            store.add_index(kind, "project", lambda obj: list(map(str, _project_of(obj))))
            self.follow(kind, _projects)
        store.add_index(self.kind, "service", _service_names)
        self.follow(kinds.SERVICE, self._others_concerned)

    def _others_concerned(self, change: Change) -> list[Key]:
        """The previews of a Service's Project, and the Projects that have had its name."""
        if not (change.new and change.is_edit):
            return []
        store = self.context.store
        found = store.find(self.kind, "service", str(change.key))
        for project in _project_of(change.new):
            found = [*found, *store.find(self.kind, "parent", str(project))]
        return found

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._commits.close()

    def forget(self, key: Key) -> None:
        self._commits.forget(key)
        self._checked.pop(key, None)

    def report(self, status: ProjectStatus, problem: Problem) -> None:
        status.phase = "Failed" if State.of(problem).has_failed else "Deploying"
        status.message = problem.message
        status.set_condition("Ready", False, problem.reason, problem.message)

    def followers(self, urls: Iterable[str], ref: str) -> dict[Remote, list[Key]]:
        """The Projects that a push to this ref of this repository may concern."""
        store, found = self.context.store, defaultdict(list)
        for identity in set(map(identity_of, urls)) - {""}:
            for key in store.find(self.kind, "repository", identity):
                source = Source.model_validate((store.get(self.kind, *key) or {})["spec"]["source"])
                is_served = not namespace_problem(self.context, key.namespace)
                if is_served and refs.may_move(source.followed, ref):
                    with suppress(Problem):
                        found[Remote.of(key.namespace, source)].append(key)
        return found

    async def reconcile(self, project: Project) -> float | None:
        status, mistake = project.status, None
        parent = previewing.parent_of(self.context, project)
        # These three don't wait for git, or for a file with no mistake.
        if parent:
            await previewing.keep_passwords(self.context, project, parent)
        departed.give_up_taken_names(self.context, project)
        await departed.revive(self.context, project)
        reading = self._commits.catch_up(project, parent)
        if reading is None:
            # After a restart, what was said of this generation stands until git answers.
            said = status.condition("Ready")
            if not said or said.observed_generation != status.observed_generation:
                status.phase, status.message = "Deploying", f"Reading {project.spec.file}"
                status.set_condition("Ready", False, "Deploying", status.message)
            return None
        services = objects.services_of(self.context, project.key)
        status.seen = {name: one["metadata"]["generation"] for name, one in services.items()}
        try:
            await self._follow(project, parent, reading)
        except Mistake as found:
            mistake = found.with_traceback(None)
            if status.message != mistake.message:
                self.context.events.post(project.obj, mistake.reason, mistake.message, warning=True)
            self.report(status, mistake)
        if reading.held:
            self.report(status, reading.held)
        is_told = await reports.report(self.context, project, mistake)
        return None if is_told else self.context.settings.retry_interval

    async def _follow(self, project: Project, parent: Obj | None, reading: ReadCommit) -> None:
        spec, status = project.spec, project.status
        if isinstance(reading.file, Mistake):
            raise reading.file
        product = await self._product(project, parent, reading.file)
        live = {
            (part.section, part.name): await self._live(project, product, part)
            for part in (*product.databases, *product.services)
        }
        if not spec.preview_of:
            services = objects.services_of(self.context, project.key).values()
            for use in grants.lacking_for_changes(product, spec, status, live, services):
                raise grants.refusal(product, use)
        seen = {
            part.name: await self._seen(project, part, live[part.section, part.name])
            for part in product.services
        }
        steps = plan.steps(product, spec, status.latest_revision, seen)
        is_held = any(step.member.lacks for step in steps)
        writes = []
        for part in product.databases:
            stored = live[part.section, part.name]
            present = Layered.of(stored) if stored else Layered()
            wanted = members.database(part, present)
            if not stored or not (is_held or present.equals(wanted, DatabaseSpec)):
                writes.append((part, wanted, wanted, False))
        for step in steps:
            stored = live[step.part.section, step.part.name]
            if step.next or not (stored and names.is_owned_by(stored, project.obj)):
                wanted = step.next or seen[step.part.name].present
                writes.append((step.part, wanted, step.whole, step.retries))
        # The whole file is tried first, so that a mistake in one part changes no other.
        said = [part.spec for part in (*product.databases, *product.services)]
        checked = names.fingerprint([said, spec.sparse(), status.latest_revision])
        for part, _, whole, _ in writes if self._checked.get(project.key) != checked else ():
            await self._write(project, product, part, live, whole, dry_run=True)
        self._checked[project.key] = checked
        for part, wanted, _, retries in writes:
            await self._write(project, product, part, live, wanted, retries=retries)
        for step in steps:
            await self._name_undecided(project, step)
        status.services = [step.member for step in steps]
        status.services += departed.revived_members(self.context, project)
        status.databases = [part.full_name for part in product.databases]
        if not writes and all(one.serves(status.latest_revision) for one in seen.values()):
            await departed.retire(self.context, project, self.save)
        status.warnings = [
            f"Database {key.name} has left the file, and is kept; `koptan db delete` removes it"
            for key in sorted(self.context.store.find(kinds.DATABASE, "project", str(project.key)))
            if key.name not in status.databases
        ]
        plan.show(status, reading.commit, seen)

    async def _product(self, project: Project, parent: Obj | None, file: Document) -> Product:
        """A preview's file must first pass as its parent's."""
        context, spec, link = self.context, project.spec, project.spec.preview_of
        name, domain = link.name if link else project.name, context.settings.apps_domain
        own_host = project.status.own_host = domain and f"{name}.{project.namespace}.{domain}"
        if not (link and parent):
            return _granted(product_of(file, name, spec.environment, own_host), spec, own_host)
        isolation = previewing.isolation_of(context, project, link, parent)
        theirs = product_of(file, name, spec.environment, own_host, isolation.service_name)
        _granted(theirs, isolation.original.spec, own_host)
        drafts = await previewing.drafts_of(context, isolation, theirs)
        product, claims = isolation.product(theirs, drafts)
        await previewing.keep_claims(context, project, link, claims)
        return product

    async def _live(self, project: Project, product: Product, part: Part) -> Obj | None:
        """The part's object. Raises if the name, or data under it, is not the Project's to take."""
        kind = taking.KINDS[part.section]
        if project.spec.preview_of:
            return await previewing.own(self.context, project, kind, part.full_name)
        live = self.context.store.get(kind, project.namespace, part.full_name)
        if live and (owner := taking.other_owner(live, project.name)):
            cause = f"{part.full_name} belongs to {owner}; choose another name"
            raise product.mistake(part, (), cause)
        status, allowed = project.status, getattr(project.spec.allow, part.section)
        if (live and taking.is_member(live, project.name)) or part.full_name in allowed:
            return live
        if await taking.is_anothers(self.context.client, project.namespace, part, live, status):
            raise grants.refusal(product, grants.Use(part.section, part.full_name, part))
        return None

    async def _name_undecided(self, project: Project, step: plan.MemberStep) -> None:
        client, member = self.context.client, step.member
        kept = await taking.kept_keys(client, project.namespace, step.part) if member.lacks else {}
        if several := [name for name in member.lacks if len(kept[name]) > 1]:
            cause = f"{several[0]} has several kept values, and nothing says which was in use"
            member.message = f"{cause}; {member.message.partition('; ')[2]}"

    async def _seen(self, project: Project, part: Part, live: Obj | None) -> ObservedMember:
        if live:
            if names.is_owned_by(live, project.obj):
                project.status.former.pop(part.full_name, None)
            return objects.seen_of(self.context, live)
        if part.full_name in project.status.former:
            return ObservedMember(members.former(project.status, part.full_name)[0])
        if part.full_name not in project.spec.allow.services:
            return ObservedMember()
        kept = await taking.kept_variables(self.context.client, project.namespace, part)
        return ObservedMember(Layered({"env": kept}))

    async def _write(
        self,
        project: Project,
        product: Product,
        part: Part,
        live: dict[tuple[str, str], Obj | None],
        wanted: Layered,
        *,
        retries: bool = False,
        dry_run: bool = False,
    ) -> None:
        kind, stored = taking.KINDS[part.section], live[part.section, part.name]
        asked = {names.RETRY: f"{timestamp()}-{names.fingerprint(wanted.said)}"} if retries else {}
        try:
            await objects.write(
                self.context,
                project.obj,
                kind,
                part.full_name,
                stored,
                wanted,
                asked=asked,
                dry_run=dry_run,
            )
        except ApiError as error:
            if not error.is_refusal:
                raise
            causes = [c for c in error.causes if c.get("field", "").startswith("spec")]
            if not causes:
                cause = f'the cluster refused {kind.name} "{part.full_name}": {error.message}'
                raise Problem(Reason.REFUSED, cause) from None
            # Without the value, which the server quotes first.
            cause = causes[0]["message"].rpartition('": ')[2]
            at = Part(part.section, part.name, part.full_name, wanted.spec)
            raise product.mistake(at, path_of(causes[0]["field"]), cause) from None
