"""Self service: a chat with an agent, beside the build that each of its commits starts."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from aiohttp import web
from pydantic import AwareDatetime, TypeAdapter, ValidationError

from koptan.api.base import Model
from koptan.api.selfservice import SelfServiceSpec, SelfServiceStatus
from koptan.client.selfservice import fixes
from koptan.client.selfservice.agents import MAX_PROMPT_CHARS, AgentClient
from koptan.client.state.chain import Chain, read_chain, read_if_allowed
from koptan.console import badges, diffs
from koptan.console.badges import Badge
from koptan.console.paging import failures_first, page_of
from koptan.console.rendering import path_of
from koptan.console.request import PageRequest
from koptan.console.service_rows import SERVICE_ROWS, ServiceRow, row_of
from koptan.console.shared_lists import ListSource
from koptan.console.streams import stream
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason


class AgentRun(Model):
    id: str
    prompt: str
    status: str
    started_at: AwareDatetime | None = None
    commit: str | None = None
    summary: str | None = None
    error: str | None = None
    branch: str | None = None
    review_url: str | None = None
    interrupted: bool = False

    @property
    def badge(self) -> Badge:
        return badges.run(self.status, self.error, self.interrupted)


@dataclass(frozen=True)
class Agent:
    key: Key
    spec: SelfServiceSpec
    status: SelfServiceStatus
    app: ServiceRow | None = None

    @classmethod
    def of(cls, selfservice: Obj) -> "Agent":
        spec = SelfServiceSpec.model_validate(selfservice["spec"])
        status = SelfServiceStatus.model_validate(selfservice.get("status") or {})
        return cls(key_of(selfservice), spec, status)

    @property
    def badge(self) -> Badge:
        app = self.app.badge if self.app and self.status.service_ref else None
        return badges.selfservice(self.status, self.spec.suspend, app)

    @property
    def cause(self) -> str:
        if self.status.phase == "Failed":
            return self.status.message
        return self.app.cause if self.app and self.badge.is_failure else ""


_AGENTS = ListSource(kinds.SELFSERVICE, Agent.of)


async def listing(request: PageRequest) -> web.Response:
    found = await request.listing(_AGENTS)
    apps = await request.rows_if_allowed(SERVICE_ROWS, found.namespace) if found.rows else None
    agents = [replace(agent, app=(apps or {}).get(key)) for key, agent in found.rows.items()]
    page = page_of(failures_first(agents), request.http.rel_url)
    return await request.list_page("selfservices", kinds.SELFSERVICE, found, page=page)


async def chat(request: PageRequest) -> web.Response:
    selfservice = await request.read(kinds.SELFSERVICE)
    agent = Agent.of(selfservice)
    status = agent.status
    may_ask = await _may_ask(request)
    runs, obstacle = await _runs(request) if may_ask and status.agent_service else ([], "")
    chain: Chain | None = None
    service = await read_if_allowed(request.client, kinds.SERVICE, *request.key)
    is_name_taken = service is not None and not names.is_owned_by(service, selfservice)
    if service and not is_name_taken:
        chain = await read_chain(request.client, request.key)
        agent = replace(agent, app=row_of(chain.service))
    return await request.page(
        "chat",
        key=request.key,
        agent=agent,
        is_name_taken=is_name_taken,
        may_edit=await request.may("patch", kinds.SELFSERVICE, *request.key),
        may_delete=await request.may("delete", kinds.SELFSERVICE, *request.key),
        may_ask=may_ask,
        runs=runs,
        obstacle=obstacle,
        chain=chain,
        can_fix=chain and chain.cause and chain.status.reason("Ready") in fixes.MENDABLE,
        max_prompt=MAX_PROMPT_CHARS,
    )


async def delete(request: PageRequest) -> web.Response:
    await request.client.delete(kinds.SELFSERVICE, *request.key)
    return request.done(
        f"Deleted {request.key}.", f"/selfservices?namespace={request.key.namespace}"
    )


async def ask(request: PageRequest) -> web.Response:
    agent = await _agent(request)
    prompt = request.form.required("prompt", "a prompt")
    return await _started(request, agent.start(prompt))


async def fix(request: PageRequest) -> web.Response:
    agent = await _agent(request)
    return await _started(
        request, agent.start(*await fixes.fix_request(request.client, request.key))
    )


async def cancel(request: PageRequest) -> web.Response:
    await (await _agent(request)).cancel(request.form.required("run", "a run"))
    return request.done("The run is stopped.", path_of(request.key, "selfservices"))


async def steps(request: PageRequest) -> web.StreamResponse:
    agent = await _agent(request)
    return await stream(request, agent.attach(request.http.query.get("run", "")))


async def diff(request: PageRequest) -> web.StreamResponse:
    agent = await _agent(request)

    async def lines() -> AsyncGenerator[Obj, None]:
        found = await agent.diff(request.http.query.get("run", ""))
        for line in diffs.lines_of(str(found.get("diff", ""))):
            yield line
        if found.get("truncated"):
            raise Problem(Reason.TRUNCATED, "The diff goes on; the rest is in the repository.")

    return await stream(request, lines())


async def _may_ask(request: PageRequest) -> bool:
    return await request.may("update", kinds.SELFSERVICE, *request.key)


async def _agent(request: PageRequest) -> AgentClient:
    """The console holds the key to every agent, so it asks the cluster before each use."""
    if not await _may_ask(request):
        raise Problem(
            Reason.FORBIDDEN, f"only users who may update SelfService {request.key} may use it"
        )
    return await AgentClient.connect(request.client, request.key)


async def _runs(request: PageRequest) -> tuple[list[AgentRun], str]:
    """The runs, oldest first, or why there are none to show."""
    try:
        answer = await (await _agent(request)).runs()
        return TypeAdapter(list[AgentRun]).validate_python(answer)[::-1], ""
    except ValidationError:
        return [], "the answer is not a Koptan agent's; check spec.agentImage"
    except Problem as problem:
        return [], problem.message


async def _started(request: PageRequest, events: AsyncGenerator[Obj, None]) -> web.Response:
    """The run goes on without a listener. The page then attaches to it."""
    async with aclosing(events):
        await anext(events)
    return request.done("", path_of(request.key, "selfservices"))
