"""Runs a kubeconfig's `exec` plugin as kubectl does, so that its prompts and errors are seen."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


async def credentials(plugin: Obj, server: str, folder: str) -> Obj:
    """The `status` of its ExecCredential. A command with a slash starts from `folder`."""
    name = str(plugin.get("command", ""))
    is_interactive = plugin.get("interactiveMode") != "Never" and sys.stdin.isatty()
    spec: Obj = {"interactive": is_interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {"server": server}
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = {variable["name"]: str(variable["value"]) for variable in plugin.get("env") or []}
    try:
        process = await asyncio.create_subprocess_exec(
            Path(folder, name) if os.sep in name else name,
            *map(str, plugin.get("args") or []),
            env={**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        cure = str(plugin.get("installHint") or "install it, or correct the kubeconfig").strip()
        raise _failed(name, f"could not start ({error.strerror}): {cure}") from None
    try:
        output, _ = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise _failed(name, f"ended with exit code {process.returncode}; its own words are above")
    return _status_in(output, name)


def _status_in(output: bytes, name: str) -> Obj:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        status: Obj = json.loads(output)["status"]
        if status.get("token") or (status["clientCertificateData"] and status["clientKeyData"]):
            return status
    raise _failed(name, "printed no ExecCredential with a token or a client certificate")


def _failed(name: str, how: str) -> Problem:
    return Problem(Reason.LOGIN_FAILED, f"the kubeconfig's login plugin `{name}` {how}")
