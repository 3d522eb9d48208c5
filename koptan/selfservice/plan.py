"""Decides what a SelfService owns, and what its status says. It reads and writes nothing."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from koptan.api.conditions import READY, State
from koptan.api.selfservice import SelfServiceSpec, SelfServiceStatus
from koptan.errors import Problem
from koptan.forges.repositories import forge_of
from koptan.kube import kinds
from koptan.kube.kinds import Key, Kind, Obj
from koptan.reasons import Reason
from koptan.selfservice import children, health, token
from koptan.selfservice.git_login import GitLogin

REPO_READY, AGENT_READY = "RepoReady", "AgentReady"
# The agent's Pods are not watched, so an agent that is starting is looked at this often.
STARTING_SECONDS = 10
# How often a GitHub App's token is checked for its age.
RENEWAL_SECONDS = 300


@dataclass(frozen=True)
class ObservedSelfService:
    """The Secrets' values, and the operator's settings."""

    image: str
    login: GitLogin
    agent_key: str = field(repr=False)
    model_key: str = field(default="", repr=False)
    network_variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The platform assigns the user ids.
    any_user: bool = False


class Child(NamedTuple):
    kind: Kind
    body: Obj


@dataclass(frozen=True)
class AgentState:
    phase: Literal["Provisioning", "Ready", "Failed"]
    agent: State
    ready: State
    # The seconds until another look.
    delay: float | None = None

    def write(self, status: SelfServiceStatus) -> None:
        status.phase, status.message = self.phase, self.ready.message
        self.agent.write(status, AGENT_READY)
        self.ready.write(status, READY)


def is_repository_known(status: SelfServiceStatus) -> bool:
    """Whether the forge has confirmed the repository since the spec last changed."""
    known = status.condition(REPO_READY)
    is_current = known is not None and known.observed_generation == status.observed_generation
    return is_current and status.is_true(REPO_READY)


def image_of(spec: SelfServiceSpec, default: str, deployment: Obj | None) -> str:
    """An agent that was started with an earlier release's default keeps running."""
    running = deployment["spec"]["template"]["spec"]["containers"][0]["image"] if deployment else ""
    return spec.agent_image or default or running


def plan(
    key: Key, spec: SelfServiceSpec, status: SelfServiceStatus, observed: ObservedSelfService
) -> list[Child]:
    """In the order in which to apply them: if the Service's name is taken, no agent starts."""
    login = observed.login
    inputs = children.AgentInputs(
        image=observed.image,
        any_user=observed.any_user,
        repo_url=status.repo_url,
        credentials_hash=_credentials_hash(key, observed),
        variables={**observed.network_variables, **_review_variables(spec, login)},
        login=login,
    )
    minted = [Child(kinds.SECRET, children.minted_secret(key, login))] if login.is_minted else []
    return [
        Child(kinds.SERVICE, children.service(key, spec, status)),
        Child(kinds.SECRET, children.secret(key, token.derive(observed.agent_key, key))),
        *minted,
        Child(kinds.CORE_SERVICE, children.core_service(key)),
        Child(kinds.DEPLOYMENT, children.deployment(key, spec, inputs)),
    ]


def agent_state(
    key: Key, spec: SelfServiceSpec, login: GitLogin, deployment: Obj, pods: list[Obj]
) -> AgentState:
    """`deployment` is as the API server answered once the plan was applied."""
    renewal = RENEWAL_SECONDS if login.is_minted else None
    if spec.suspend:
        suspended = State(False, "Suspended", "The agent is suspended; the app keeps running")
        return AgentState("Ready", suspended, suspended._replace(is_good=True), renewal)
    if health.is_available(deployment):
        ready = State(True, "Ready", f'The agent is ready: koptan ask {key.name} "PROMPT"')
        return AgentState("Ready", ready._replace(reason="Available"), ready, renewal)
    if fault := health.fault(deployment, pods):
        return AgentState("Failed", State(False, "Starting", fault), State(False, "Failed", fault))
    starting = State(False, "Starting", "The agent is starting")
    return AgentState("Provisioning", starting, starting, STARTING_SECONDS)


def _credentials_hash(key: Key, observed: ObservedSelfService) -> str:
    """Keyed, so that whoever can read the Deployment cannot test guesses against it."""
    # A minted token is renewed with no restart.
    git_token = "" if observed.login.is_minted else observed.login.token
    return token.sign(observed.agent_key, json.dumps([key, git_token, observed.model_key]))[:16]


def _review_variables(spec: SelfServiceSpec, login: GitLogin) -> dict[str, str]:
    repo = spec.repo.create or spec.repo.existing
    if not (spec.review and repo):
        return {}
    if not login.token:
        raise Problem(
            Reason.FAILED, "review needs a token for the forge: set repo.existing.secretRef"
        )
    provider, url = forge_of(repo)
    return {"KOPTAN_AGENT_FORGE": provider, "KOPTAN_AGENT_FORGE_URL": url}
