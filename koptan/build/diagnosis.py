"""Why a step failed, what cures it, and whether trying again can help."""

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from koptan.api.failure import Failure
from koptan.build import logins, privileges, steps
from koptan.build.git_login import GIT_FIELD
from koptan.errors import Problem
from koptan.reasons import Reason

# How many attempts a build gets.
ONCE, A_FEW, UNTIL_IT_PASSES = 1, 3, math.inf
# The exit codes that the scripts give a meaning.
COMMIT_UNUSABLE, COMMIT_GONE, PUSH_FAILED = 65, 66, 75
LOG_CHARACTERS = 1500
# buildah's last line quotes the whole instruction, which would push the real cause out.
_QUOTED_STEP = re.compile(r'^(Error: building at STEP ".{100}).+"(?=: )', re.MULTILINE)


class Remedy(NamedTuple):
    attempts: float
    cure: str = ""
    reason: str = Reason.BUILD_FAILED
    field: str = ""  # of the Service, if that mends it


@dataclass(frozen=True)
class Diagnosis:
    summary: str
    remedy: Remedy
    step: str = ""
    log: str = ""
    is_check: bool = False  # a plugin or an extra step has failed by itself

    @property
    def failure(self) -> Failure:
        reason = Reason.CHECK_FAILED if self.is_check else Reason.BUILD_FAILED
        return Failure(reason=reason, step=self.step, field=self.remedy.field)

    @property
    def message(self) -> str:
        headline = "; ".join(filter(None, (self.summary, self.remedy.cure)))
        log = _QUOTED_STEP.sub(r'\1…"', self.log)[-LOG_CHARACTERS:]
        return f"{headline}:\n{log}" if log else headline

    def noting(self, note: str) -> "Diagnosis":
        cure = "; ".join(filter(None, (self.remedy.cure, note)))
        return replace(self, remedy=self.remedy._replace(cure=cure))


_NETWORK = (
    r"connection (refused|reset|timed out)|i/o timeout|handshake timeout|no such host"
    r"|network is unreachable|no route to host|unexpected EOF|server misbehaving"
    r"|temporary failure (in name resolution|resolving)|could not resolve host|read timed out"
    r"|\b(ETIMEDOUT|ECONNRESET|EAI_AGAIN)\b|too ?many ?requests|bad gateway|service unavailable"
    r"|gateway time-?out|status: 5\d\d"
)
_PROFILES = (
    "an admin can set --build-{0}-profile (build{1}Profile) to Localhost/<a profile that allows"
    " it>, or to Unconfined where Pod Security permits that"
)
_INSECURE = "an admin can list it in insecureRegistries (--insecure-registries)"
OUT_OF_MEMORY = Remedy(
    ONCE,
    "it ran out of memory: raise build.resources.limits.memory",
    field="build.resources.limits.memory",
)
_DISK = Remedy(A_FEW, "the node's disk is full")

# Looked for in the whole log, where the node's profile is not one that hindrances.sh knows.
_SANDBOX_RULES = {
    r"unshare\(CLONE_NEWUSER\)|user namespaces are not enabled": Remedy(
        ONCE,
        "the node forbids unshare, which buildah needs: allow user namespaces there, and if its"
        " seccomp profile is the cause, " + _PROFILES.format("seccomp", "Seccomp"),
    ),
    r"(mount /.*flags: 0x|make mount private|error running subprocess:.*mount).*"
    r"(permission denied|operation not permitted)": Remedy(
        ONCE,
        "the node's AppArmor profile forbids mount, which buildah needs: "
        + _PROFILES.format("apparmor", "Apparmor"),
    ),
}
# Looked for in buildah's own error only, as a RUN step may print anything.
_REGISTRY_RULES = {
    r"HTTP response to HTTPS client": Remedy(ONCE, f"the registry speaks plain HTTP: {_INSECURE}"),
    r"x509:": Remedy(
        ONCE,
        "the registry's certificate is not trusted: put its CA in the operator's SSL_CERT_FILE,"
        f" or {_INSECURE}",
    ),
    r"immutable": Remedy(
        ONCE, "the registry lets no tag move, and this commit has an image: push a new commit"
    ),
    r"no space left": _DISK,
    _NETWORK: Remedy(UNTIL_IT_PASSES, "a registry did not answer"),
    r"unauthorized|authentication required|denied: |access .* is denied|invalid username": Remedy(
        A_FEW,
        "the registry refused access: check the image's name, and that image.credentialsSecret"
        " (or, in a cloud, registryServiceAccount) has a login for that host",
        Reason.REGISTRY_CREDENTIALS,
        logins.FIELD,
    ),
    r"repository with name .* does not exist": Remedy(
        A_FEW, "ECR makes no repository by itself: create it, or a repository creation template"
    ),
    r"secret required but no secret with id": Remedy(
        ONCE, "a RUN step requires a secret: add it to build.secrets", field="build.secrets"
    ),
    r"secret should have syntax": Remedy(
        ONCE,
        "if that mount has env=, it needs buildah 1.44: read the file /run/secrets/<id>, or have"
        " an admin set buildImage",
    ),
    r"manifest unknown|name unknown": Remedy(A_FEW, "the registry has no such image"),
}
# What the steps of a generated Dockerfile print when they fail.
_RUN_RULES = {
    r"(?m)^collectstatic failed: .* build\.args": Remedy(ONCE, field="build.args"),
}
_CLONE_RULES = {
    r"authentication failed|could not read username|permission denied|error: 40[13]": Remedy(
        UNTIL_IT_PASSES, "the git host refused access: check source.secretRef", field=GIT_FIELD
    ),
    r"host key verification": Remedy(
        A_FEW,
        "add the host's key to known_hosts in the Secret of source.secretRef",
        field=GIT_FIELD,
    ),
    r"certificate": Remedy(A_FEW, "put the git host's CA in the operator's SSL_CERT_FILE"),
}


def diagnose(step: str, exit_code: int, reason: str, log: str) -> Diagnosis:
    """`reason` is the container runtime's word for how the step ended."""
    summary = f'step "{step}" failed with exit code {exit_code}'
    is_check = step not in steps.OWN
    return Diagnosis(summary, _remedy(step, exit_code, reason, log), step, log, is_check)


def failure_of(problem: Problem) -> Failure:
    """For a build that could not start."""
    is_plugin = problem.reason == Reason.PLUGIN_UNAVAILABLE
    reason = Reason.PLUGIN_UNAVAILABLE if is_plugin else Reason.BUILD_FAILED
    return Failure(reason=reason, field=problem.field)


def _remedy(step: str, exit_code: int, reason: str, log: str) -> Remedy:
    if reason == "OOMKilled":
        of_check = Remedy(ONCE, "it ran out of memory: raise its resources.limits.memory")
        return OUT_OF_MEMORY if step in steps.OWN else of_check
    if reason in ("StartError", "ContainerCannotRun"):
        return Remedy(A_FEW, "its command could not start (failurePolicy Ignore needs /bin/sh)")
    if step == steps.CLONE:
        return _clone_remedy(exit_code, log)
    if step in steps.OWN:
        return _build_remedy(exit_code, log)
    return _users_code_remedy(log)


def _clone_remedy(exit_code: int, log: str) -> Remedy:
    if exit_code == COMMIT_GONE:
        return Remedy(
            UNTIL_IT_PASSES, "the repository no longer has the commit", Reason.REVISION_GONE
        )
    if exit_code == COMMIT_UNUSABLE:
        return Remedy(A_FEW)
    return _first_match(_CLONE_RULES, log) or Remedy(UNTIL_IT_PASSES)


def _build_remedy(exit_code: int, log: str) -> Remedy:
    if grants := privileges.grants_needed(log):
        return Remedy(ONCE, privileges.cure(grants))
    if remedy := _first_match(_SANDBOX_RULES, log):
        return remedy
    error = log[log.rfind("Error: ") :] if "Error: " in log else ""
    if exit_code == PUSH_FAILED:
        return _first_match(_REGISTRY_RULES, error or log) or Remedy(A_FEW)
    from_run = re.search(r"exit status \d+\s*$", error)
    remedy = _first_match(_RUN_RULES, log) if from_run else _first_match(_REGISTRY_RULES, error)
    return remedy or _users_code_remedy(log)


def registry_remedy(log: str) -> Remedy | None:
    """For a step that does nothing but talk to a registry."""
    return _first_match(_REGISTRY_RULES, log)


def _users_code_remedy(log: str) -> Remedy:
    rules = {r"no space left": _DISK, _NETWORK: Remedy(A_FEW, "it looks like a network fault")}
    return _first_match(rules, log) or Remedy(ONCE)


def _first_match(rules: dict[str, Remedy], text: str) -> Remedy | None:
    matching = (v for pattern, v in rules.items() if re.search(pattern, text, re.IGNORECASE))
    return next(matching, None)


def cure_for_refusal(message: str) -> str:
    """For a Pod that the API server would not take."""
    if "quota" in message:
        return "lower build.resources, or raise the namespace's ResourceQuota"
    if 'PodSecurity "restricted' in message and "SYS_ADMIN" not in message:
        return (
            "buildah runs as root without privileges, which needs the namespace's label"
            " pod-security.kubernetes.io/enforce=baseline"
        )
    if "PodSecurity" in message and "SYS_ADMIN" in message:
        return (
            "with buildSysAdmin, builds need the namespace's label"
            " pod-security.kubernetes.io/enforce=privileged"
        )
    if "ephemeral-storage" in message:
        return "set ephemeral-storage in build.resources, or have an admin lower buildDisk"
    if "PodSecurity" in message:
        return (
            "Pod Security allows no Unconfined profile here: an admin can set"
            " --build-seccomp-profile and --build-apparmor-profile to Localhost/<profile>, or"
            " label the namespace pod-security.kubernetes.io/enforce=privileged"
        )
    if re.search(
        r"(maximum|minimum) \w+ usage|must be less than or equal to|request ratio", message
    ):
        return "set build.resources, and each plugin's resources, within those limits"
    return ""
