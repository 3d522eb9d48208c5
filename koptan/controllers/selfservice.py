"""SelfService: a repository, an agent that changes it, and a Service that deploys it."""

from koptan.api.base import timestamp
from koptan.api.selfservice import SelfServiceSpec, SelfServiceStatus
from koptan.engine.context import Context
from koptan.engine.controller import Controller, Resource, Stalled
from koptan.errors import Problem
from koptan.forges.repositories import ensure_repository
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason
from koptan.selfservice import children, health, plan, token
from koptan.selfservice.address import agent_name
from koptan.selfservice.git_login import GitLogin, agent_login, creation_token
from koptan.selfservice.pushes import Pushes

SelfService = Resource[SelfServiceSpec, SelfServiceStatus]

NO_IMAGE = (
    "the operator has no image for agents. An admin can run `koptan install`, which builds one, or"
    " build Dockerfile.agent and set the chart value agent.image (--agent-image)"
)
NO_KEY = (
    f"SelfServices are off because the operator has no {token.KEY_VARIABLE}. An admin can set the"
    " chart value agent.keySecret.bootstrap=true, or run this in the operator's namespace and"
    " restart it: openssl rand -hex 32 | tr -d '\\n' |"
    " kubectl create secret generic koptan-agent-key --from-file=key=/dev/stdin"
)


class SelfServiceController(Controller[SelfServiceSpec, SelfServiceStatus]):
    kind = kinds.SELFSERVICE
    spec_model = SelfServiceSpec
    status_model = SelfServiceStatus

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._key = context.settings.agent_key.get_secret_value()
        self._pushes = Pushes(context.client, self._key)
        self.follow_children(kinds.DEPLOYMENT, kinds.CORE_SERVICE, kinds.SERVICE)

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._pushes.forget_all()

    def forget(self, key: Key) -> None:
        self._pushes.forget(key)

    def report(self, status: SelfServiceStatus, problem: Problem) -> None:
        status.phase, status.message = "Failed", problem.message
        status.set_condition("Ready", False, "Failed", problem.message)

    async def reconcile(self, resource: SelfService) -> float | None:
        if resource.spec.suspend:
            await self._stop_agent(resource)
        if not self._key:
            raise Stalled(Reason.FAILED, NO_KEY)
        key, spec, status = resource.key, resource.spec, resource.status
        observed = await self._observe(resource)
        status.previews_since = (status.previews_since or timestamp()) if spec.review else None
        deployment = await self._apply(resource, plan.plan(key, spec, status, observed))
        pods = await self._starting_pods(resource, deployment)
        state = plan.agent_state(key, spec, observed.login, deployment, pods)
        state.write(status)
        if state.agent.is_good:
            self._follow_pushes(key, observed.login)
        else:
            self._pushes.forget(key)
        if state.phase == "Failed":
            raise Problem(Reason.FAILED, state.ready.message)
        return state.delay

    async def _stop_agent(self, resource: SelfService) -> None:
        """First of all, so that suspending works while a Secret or the forge is broken."""
        self._pushes.forget(resource.key)
        live = self._own_deployment(resource)
        if live and live["spec"]["replicas"]:
            changes = {"spec": {"replicas": 0}}
            stopped = await self.context.client.patch(kinds.DEPLOYMENT, *key_of(live), changes)
            self.context.store.put(kinds.DEPLOYMENT, stopped)

    async def _prepare_repository(self, resource: SelfService) -> GitLogin:
        """Sets `repoURL`."""
        spec, status = resource.spec, resource.status
        ref, minter, login = children.git_token_ref(spec), self.context.tokens, GitLogin()
        try:
            secret = await self.context.secrets.read(resource.namespace, ref.name) if ref else None
            if spec.repo.existing:
                status.repo_url = spec.repo.existing.url
            elif spec.repo.create and secret and not plan.is_repository_known(status):
                creator = await creation_token(minter, secret, spec.repo.create)
                status.repo_url = await ensure_repository(
                    self.context.http, spec.repo.create, resource.name, creator
                )
            if ref and secret:
                login = await agent_login(minter, secret, ref.key, spec, status.repo_url)
        except Problem as problem:
            status.set_condition(plan.REPO_READY, False, "RepoUnavailable", problem.message)
            raise
        status.set_condition(plan.REPO_READY, True, "Ready", status.repo_url)
        return login

    async def _observe(self, resource: SelfService) -> plan.ObservedSelfService:
        spec, settings = resource.spec, self.context.settings
        login, ref = await self._prepare_repository(resource), spec.ai.api_key_secret_ref
        model_key = await self.context.secrets.text(resource.namespace, ref) if ref else ""
        image = plan.image_of(spec, settings.agent_image, self._own_deployment(resource))
        if not image:
            raise Stalled(Reason.FAILED, NO_IMAGE)
        return plan.ObservedSelfService(
            image=image,
            login=login,
            agent_key=self._key,
            model_key=model_key,
            network_variables=self.context.network.pod_environment(),
            any_user=settings.openshift,
        )

    async def _apply(self, resource: SelfService, wanted: list[plan.Child]) -> Obj:
        """Returns the Deployment. The status names a child only once that is ours."""
        applied = {}
        for kind, body in wanted:
            applied[kind] = await self.context.children.apply(kind, body, resource.obj, "Failed")
            if kind == kinds.SERVICE:
                resource.status.service_ref = resource.name
            elif kind == kinds.CORE_SERVICE:
                resource.status.agent_service = agent_name(resource.name)
        return applied[kinds.DEPLOYMENT]

    def _own_deployment(self, resource: SelfService) -> Obj | None:
        name = agent_name(resource.name)
        live = self.context.store.get(kinds.DEPLOYMENT, resource.namespace, name)
        return live if live and names.is_owned_by(live, resource.obj) else None

    async def _starting_pods(self, resource: SelfService, deployment: Obj) -> list[Obj]:
        if resource.spec.suspend or health.is_available(deployment):
            return []
        selector = ",".join(map("=".join, children.pod_labels(resource.key).items()))
        return await self.context.client.list_all(kinds.POD, resource.namespace, labels=selector)

    def _follow_pushes(self, key: Key, login: GitLogin) -> None:
        service = self.context.store.get(kinds.SERVICE, *key)
        known = names.annotations_of(service).get(names.REFRESH, "")[:64] if service else ""
        self._pushes.follow(key, known, login.token if login.is_minted else "")
