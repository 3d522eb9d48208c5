"""Runs Helm on one release. Values go to it on standard input, as they may hold a password."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from koptan.errors import Problem
from koptan.install import chart
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


def program() -> Path:
    if found := shutil.which("helm"):
        return Path(found)
    if sys.platform != "linux":
        raise Problem(
            Reason.TOOL_MISSING, "helm is not on PATH: see https://helm.sh/docs/intro/install"
        )
    from koptan.sandbox import tools

    return tools.program("helm")


@dataclass(frozen=True)
class HelmRelease:
    helm: Path
    namespace: str
    kubeconfig: str = ""
    context: str = ""
    # As for `--set`. They win over all other values.
    assignments: Sequence[str] = ()
    name: str = chart.RELEASE

    async def values(self) -> Obj | None:
        """The values that the release was last given, or None if it is not installed."""
        try:
            return json.loads(await self._run("get", "values", self.name, "--output=json")) or {}
        except Problem as problem:
            if "release: not found" in problem.message:
                return None
            raise

    async def objects(self) -> list[Obj]:
        """What is installed, with what its hooks make."""
        texts = [await self._run("get", part, self.name) for part in ("manifest", "hooks")]
        return [obj for text in texts for obj in _objects_in(text)]

    async def render(self, values: Obj) -> list[Obj]:
        """What these values would install, but for the CRDs."""
        flags = [*self._chart_flags(), "--set=crds.install=false"]
        return _objects_in(await self._run("template", *flags, values=values))

    async def install(self, values: Obj, seconds: float) -> None:
        flags = ["--install", "--reset-values", "--wait", f"--timeout={seconds:.0f}s"]
        await self._run("upgrade", *self._chart_flags(), *flags, values=values)

    def claim(self, obj: Obj) -> Obj:
        """The object, marked so that Helm takes it over when it installs the release."""
        metadata = obj["metadata"]
        labels = {**metadata.get("labels", {}), "app.kubernetes.io/managed-by": "Helm"}
        annotations = {
            "meta.helm.sh/release-name": self.name,
            "meta.helm.sh/release-namespace": self.namespace,
        }
        return {**obj, "metadata": {**metadata, "labels": labels, "annotations": annotations}}

    def _chart_flags(self) -> list[str]:
        pairs = [f"--set={pair}" for pair in self.assignments]
        return [self.name, str(chart.FOLDER), "--values=-", *pairs]

    async def _run(self, *arguments: str, values: Obj | None = None) -> str:
        target = {
            "--namespace": self.namespace,
            "--kubeconfig": self.kubeconfig,
            "--kube-context": self.context,
        }
        flags = [f"{flag}={value}" for flag, value in target.items() if value]
        # Helm must reach the same server in the same way as Koptan's own client.
        env = {
            name: value
            for name, value in os.environ.items()
            if not (name.lower().endswith("_proxy") or name.startswith("HELM_KUBE"))
        }
        command = [str(self.helm), *arguments, *flags]
        # YAML reads a bare 2026-01-01 in a file of values as a date.
        given = json.dumps(values or {}, ensure_ascii=False, default=str)
        done = await asyncio.to_thread(
            lambda: subprocess.run(
                command, input=given, env=env, capture_output=True, encoding="utf-8"
            )
        )
        if done.returncode:
            raise Problem(Reason.HELM_FAILED, done.stderr.strip().removeprefix("Error: "))
        return done.stdout


def _objects_in(text: str) -> list[Obj]:
    return [obj for obj in yaml.safe_load_all(text) if obj]
