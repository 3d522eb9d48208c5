"""What to do about a failure. The command line shows each as a command, the console as a button."""

from typing import NamedTuple
from urllib.parse import urlencode

from koptan.api.conditions import HEALTHY
from koptan.api.failure import Failure
from koptan.api.run import REHEARSAL, RELEASE, WEB
from koptan.client.editing.run_settings import RUN_SETTINGS
from koptan.client.sizes import format_bytes
from koptan.client.state.chain import Chain
from koptan.reasons import Reason
from koptan.units import parse_quantity


class Advice(NamedTuple):
    label: str
    # What follows `koptan`; empty if the command line has no way.
    command: str = ""
    # The console's page, from the Service's own unless it starts with a slash; or its action.
    page: str = ""
    action: str = ""
    is_change: bool = True


def _setting(label: str, flags: str, page: str) -> Advice:
    return Advice(label, f"deploy --name {{name}} -n {{namespace}} {flags}", page)


def _reading(label: str, command: str, page: str) -> Advice:
    return Advice(label, command, page, is_change=False)


_BUILD, _RUN = "edit#build", "edit#run"
_BY_FIELD = {
    **{one.path: _setting(f"Change {one.noun}", one.usage, _RUN) for one in RUN_SETTINGS},
    "release.rehearse": _setting("Do not rehearse", "--no-rehearse", "processes"),
    "source.revision": _setting("Change the branch", "--revision BRANCH", "edit"),
    "source.secretRef": _setting("Change the repository's login", "{git_login}", "edit#login"),
    "image.registry": _setting("Change the registry", "--registry HOST", "edit#image"),
    "image.credentialsSecret": _setting(
        "Change the registry's login", "--registry-secret NAME", "edit#image"
    ),
    "build.contextDir": _setting("Change the folder", "--context-dir DIR", _BUILD),
    "build.dockerfilePath": _setting("Change the Dockerfile", "--dockerfile FILE", _BUILD),
    "build.language": _setting("Change the stack", "--language STACK", _BUILD),
    "build.startCommand": _setting("Change the start command", "--start-command LINE", _BUILD),
    "build.packages": _setting("Add a system package", "--package NAME", _BUILD),
    "build.args": _setting("Set a build argument", "--build-arg NAME=VALUE", _BUILD),
    "build.secrets": _setting("Set a build secret", "--build-secret ID", _BUILD),
    "port": _setting("Change the port", "--port {port}", _RUN),
    "healthCheck.path": _setting("Change the health path", "--health-path PATH", _RUN),
    "resources.limits.memory": _setting("Raise its {memory} of memory", "--memory {more}", _RUN),
    "pod.restricted": _setting("Let it run as root", "--no-restricted", _RUN),
    "expose.host": _setting("Change the host", "--host HOST", "edit"),
    "expose.redirectFrom": _setting("Drop that redirect", "--without HOST", "edit"),
    "expose.password": Advice("Set the password again", "protect {target}", "edit"),
    "rollout.checks": _reading("See its checks", "explain {target}", "settings"),
    "replicas": Advice("Scale it to one Pod", "scale {target} 1", "processes"),
    "env": Advice("Change the variables", "", "settings"),
    "databases": _reading("See its data", "db list -n {namespace}", "data"),
    "volumes": _reading("See its data", "", "data"),
    "rollbackTo": _reading("See the releases", "history {target}", "history"),
}
_BUILD_LOG = _reading("Whole build log", "logs {target} --build", "logs?of=build")
_REBUILD = Advice("Build once more", "rebuild {target}", action="rebuild")
_CHECKS = _reading("See the checks", "", "/checks")
_BY_REASON: dict[str, list[Advice]] = {
    Reason.INVALID_SOURCE: [Advice("Change the repository or token", "", "edit#login")],
    Reason.REVISION_UNRESOLVED: [Advice("Change the repository or token", "", "edit#login")],
    Reason.IMAGE_UNAVAILABLE: [Advice("Change the image or its login", "", "edit#image")],
    Reason.DISCOVERY_FAILED: [Advice("Change the build", "", _BUILD)],
    Reason.DOCKERFILE_FAILED: [Advice("Change the build", "", _BUILD)],
    Reason.CHECKS_FAILED: [_BY_FIELD["rollbackTo"]],  # the cure is on the forge
    Reason.LOCAL_DATA_AT_RISK: [_setting("Keep it on a volume", "--volume PATH", "data")],
    Reason.PLUGIN_UNAVAILABLE: [_CHECKS],
    Reason.BUILD_FAILED: [_BUILD_LOG, _REBUILD],
    Reason.CHECK_FAILED: [_BUILD_LOG, _CHECKS, _REBUILD],
    Reason.EXITED: [_BY_FIELD["env"]],
    Reason.WRONG_ANSWER: [_BY_FIELD["env"]],
    Reason.HEALTH_CHECK_FAILED: [Advice("Change the port or health check", "", _RUN)],
    Reason.DATA_MISSING: [_BY_FIELD["volumes"]],
}
_RETRY = Advice("Try it again", "retry {target}", action="retry")
_ROLL_BACK = Advice("Roll back", "rollback {target}", "history")
_OTHERWISE = Advice("Change the settings", "", "edit")


def advice_for(chain: Chain) -> list[Advice]:
    """The failure's log, its cure, and the ways on. Empty if nothing has failed."""
    status, failure = chain.status, chain.status.failure
    found = [_log_of(one.name) for one in status.processes if one.failure]
    if failure:
        found += (
            [_log_of(failure.process, _failed_release(chain, failure))] if failure.process else []
        )
        by_field = [_BY_FIELD[failure.field]] if failure.field in _BY_FIELD else []
        by_reason = _BY_REASON.get(failure.reason, [])
        # A field's cure takes the place of a page that only guesses at it.
        found += by_field + [one for one in by_reason if one.command or not by_field]
        found += _ways_on(chain)
        found = found or [_OTHERWISE]
    for entry in status.cron:
        if entry.failure:
            found.append(_reading(f"Runs of {entry.name}", "cron {target}", "processes#cron"))
    return [_filled(one, chain, failure) for one in dict.fromkeys(found)]


def commands_for(chain: Chain) -> list[str]:
    """For a terminal: sentences that each end in a command."""
    return [f"{one.label}: koptan {one.command}" for one in advice_for(chain) if one.command]


def _ways_on(chain: Chain) -> list[Advice]:
    status, rollout = chain.status, chain.rollout
    has_stopped = rollout.skipped or (rollout.candidate and rollout.candidate.stage == "Failed")
    is_unwell = status.serving and status.reason(HEALTHY) == Reason.DEPLOYMENT_FAILED
    has_earlier = any(record.result == "Succeeded" for record in status.releases[1:])
    return [
        *([_RETRY] if has_stopped else []),
        *([_ROLL_BACK] if is_unwell and has_earlier else []),
    ]


def _failed_release(chain: Chain, failure: Failure) -> int:
    """The release that has failed so and no longer runs, or 0."""
    stopped = (chain.rollout.candidate, chain.rollout.skipped)
    return next((one.release for one in stopped if one and one.details == failure), 0)


def _log_of(process: str, release: int = 0) -> Advice:
    labels = {WEB: "App log", RELEASE: "Release command's log", REHEARSAL: "Rehearsal's log"}
    choice = {"process": process} if process != WEB else {}
    choice |= {"release": f"v{release}"} if release else {}
    flags = "".join(f" --{name} {value}" for name, value in choice.items())
    page = f"logs?{urlencode(choice)}".rstrip("?")
    return _reading(labels.get(process, f"Log of {process}"), f"logs {{target}}{flags}", page)


def _filled(advice: Advice, chain: Chain, failure: Failure | None) -> Advice:
    namespace, name = chain.key
    memory = memory_limit(chain)
    is_ssh = not chain.spec.source.repo.startswith(("http", "git://"))
    facts = {
        "name": name,
        "namespace": namespace,
        "target": f"{name} -n {namespace}",
        "git_login": "--ssh-key FILE --known-hosts FILE" if is_ssh else "--git-token -",
        "port": (failure and failure.value) or "PORT",
        "memory": memory,
        "more": format_bytes(2 * parse_quantity(memory)),
    }
    return advice._replace(
        label=advice.label.format(**facts), command=advice.command.format(**facts)
    )


def memory_limit(chain: Chain) -> str:
    held = chain.rollout.newest
    if held and held.environment.resources:
        return str(held.environment.resources.memory_limit)
    limits = chain.spec.resources and chain.spec.resources.limits
    sized = (chain.cd or {}).get("spec", {}).get("resources", {})
    return str((limits and limits.memory) or sized.get("memoryLimit", "256Mi"))
