"""What the CI controller reads: its Pods and their logs, and what a new Pod would need."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from koptan.api.ci import Attempt, BuiltImage, CIStatus
from koptan.api.ciplugin import CIPluginSpec
from koptan.build import pod as pods
from koptan.build import progress
from koptan.build.attachment import missing_plugin, usable_spec
from koptan.build.bases import recorded_bases
from koptan.build.checks import check_steps
from koptan.build.credentials import BuildCredentials, add_cloud_logins, read_credentials
from koptan.build.diagnosis import Diagnosis
from koptan.build.fast.origin import recipe_of
from koptan.build.image_stage.secrets import read_signing_key, require_separation, secrets_of_app
from koptan.build.image_stage.stage import image_stage, settings_hash
from koptan.build.observed import NotYet, Prepared, Report
from koptan.build.plugins import custom
from koptan.build.request import WantedBuild
from koptan.build.steps import BuildJob
from koptan.dockerfile import stages
from koptan.engine.children import Leftover
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason
from koptan.redaction import redact

_NEIGHBOURS_READ = 20


class CIReads:
    def __init__(self, context: Context) -> None:
        self._context = context
        context.store.add_index(kinds.POD, "ci", _owning_ci)
        context.store.add_index(kinds.CI, "recipe", _offered_recipe)

    def pods(self, ci: Obj) -> list[Pod]:
        """The CI's Pods, newest first."""
        own = (pod for pod in self._pods_of_namesakes(ci) if names.is_owned_by(pod, ci))
        return sorted(map(Pod.parse, own), key=_number, reverse=True)

    async def pod(self, key: Key) -> Pod | None:
        found = await self._context.children.lookup(kinds.POD, key)
        return Pod.parse(found) if found else None

    def check_for_leftovers(self, ci: Obj) -> None:
        for pod in self._pods_of_namesakes(ci):
            if not (names.is_owned_by(pod, ci) or pod["metadata"].get("deletionTimestamp")):
                raise Leftover(kinds.POD, pod)

    async def report(
        self, namespace: str, status: CIStatus, attempt: Attempt, build: WantedBuild | None
    ) -> Report:
        """Of the build Pod."""
        pod = await self.pod(Key(namespace, status.build_pod))
        if pod is None:
            return Report(progress.lost("was deleted"), status.plugin_results)
        state = progress.build_progress(pod, attempt.timeout_seconds, time.time())
        results = progress.plugin_results(pod, (result.name for result in status.plugin_results))
        if isinstance(state, Diagnosis):
            state = await self.whole_failure(pod, state)
        report = Report(state, results, is_unchecked=names.UNCHECKED in pod.annotations)
        return await self.without_secrets(report, pod.name, attempt, build)

    async def prepare(self, build: WantedBuild) -> Prepared | Problem | NotYet:
        """What a Pod needs, or else what is missing or not allowed."""
        job = self.job(build)
        try:
            plugins = self.plugins(build)
            checks, stage = check_steps(job, plugins), image_stage(job, plugins)
            if stage:
                require_separation(build, checks, stage, self._secrets_of_app(build))
            dockerfile, dockerignore = await self._build_files(build)
            found = stages(dockerfile)
            credentials = await self._credentials(job, plugins, pods.known_hosts(job, found))
        except (Problem, NotYet) as obstacle:
            return obstacle
        bases = recorded_bases(dockerfile, build.options)
        recipe = recipe_of(build, job.settings, dockerfile, dockerignore)
        parts = pods.Parts(
            found, checks, credentials, bases, settings_hash(job, stage), dockerignore, recipe
        )
        return Prepared(parts, pods.retry_key(job, parts), self._neighbours(build, recipe))

    def _neighbours(self, build: WantedBuild, recipe: str) -> list[BuiltImage]:
        """The newest images of the namespace's other CIs with the same recipe."""
        store = self._context.store
        keys = store.find(kinds.CI, "recipe", f"{build.ci.namespace}/{recipe}")
        others = [store.get(kinds.CI, *key) for key in sorted(keys)[:_NEIGHBOURS_READ]]
        return [
            BuiltImage.model_validate(ci["status"]["images"][0])
            for ci in others
            if ci and key_of(ci) != build.ci
        ]

    async def _credentials(
        self, job: BuildJob, plugins: Mapping[str, CIPluginSpec], hosts: Iterable[str]
    ) -> BuildCredentials:
        secrets, stage = self._context.secrets, image_stage(job, plugins)
        containers = [*check_steps(job, plugins), *map(custom.step, stage.checks.values())]
        found = await read_credentials(secrets, job.build, containers, hosts)
        await add_cloud_logins(found, self._context.cloud_logins, job.build, hosts)
        if stage.key:
            found.values += await read_signing_key(secrets, stage.key)
        return found

    def _secrets_of_app(self, build: WantedBuild) -> set[str]:
        store, namespace = self._context.store, build.ci.namespace
        service = store.get(kinds.SERVICE, namespace, build.service) or {}
        databases = store.objects(kinds.DATABASE, namespace)
        return secrets_of_app(service.get("spec", {}), databases)

    async def dockerfile(self, build: WantedBuild) -> str:
        dockerfile, _ = await self._build_files(build)
        return dockerfile

    async def _build_files(self, build: WantedBuild) -> tuple[str, str]:
        """The Dockerfile, and the ignore rules that go with it."""
        client = self._context.client
        config_map = await client.get(kinds.CONFIGMAP, build.ci.namespace, build.config_map)
        files: dict[str, str] = (config_map or {}).get("data") or {}
        if "Dockerfile" not in files:
            raise Problem(
                Reason.INVALID_SPEC,
                f'ConfigMap "{build.config_map}" is missing or has no key Dockerfile;'
                " the Service writes it again when it is refreshed",
            )
        # `kubectl create configmap --from-file` keeps a file's byte-order mark.
        return files["Dockerfile"].encode().decode("utf-8-sig"), files.get(".dockerignore", "")

    async def without_secrets(
        self, report: Report, pod: str, attempt: Attempt, build: WantedBuild | None
    ) -> Report:
        # The message of a check that has not started quotes no log.
        results = [one for one in report.plugin_results if one.message and one.phase != "Pending"]
        state = report.state
        if (isinstance(state, Diagnosis) and state.log) or results:
            hide = await self._redactor(build, attempt, pod)
            for result in results:
                result.message = hide(result.message)
            if isinstance(state, Diagnosis):
                state = replace(state, log=hide(state.log))
        return replace(report, state=state)

    async def whole_failure(self, pod: Pod, failure: Diagnosis) -> Diagnosis:
        """The Pod's status has no log of a step that timed out, and little room with many steps."""
        is_missing = (
            failure.step and not failure.log and failure.remedy.reason == Reason.BUILD_FAILED
        )
        if not (is_missing or (failure.log and progress.is_cut_short(pod, failure.step))):
            return failure
        query = {"container": failure.step, "tailLines": "80", "limitBytes": str(2**20)}
        try:
            path = kinds.POD.path(*pod.key, "log")
            async with self._context.client.stream("GET", path, params=query) as response:
                log = (await response.read())[-4096:].decode(errors="replace")
        except API_FAILURES:
            return failure
        return progress.with_log(pod, failure, log) if log else failure

    async def _redactor(
        self, build: WantedBuild | None, attempt: Attempt, pod: str
    ) -> Callable[[str], str]:
        """Takes the attempt's secrets out of a log, or withholds the log if they are unknown."""
        network = self._context.network
        proxies = [
            urlsplit(url).password or "" for url in (network.http_proxy, network.https_proxy)
        ]
        with suppress(Problem):
            if build:
                plugins = self.plugins(build, as_pinned=False)
                now = await self._credentials(self.job(build), plugins, [])
                if attempt.circumstances.endswith(now.checksum):
                    return lambda log: redact(log, [*now.values, *proxies, *map(unquote, proxies)])
        return lambda log: log and f"see kubectl logs {pod} --all-containers"

    def plugins(self, build: WantedBuild, *, as_pinned: bool = True) -> dict[str, CIPluginSpec]:
        specs = {}
        for pinned in build.plugins:
            plugin = self._context.store.get(kinds.CIPLUGIN, build.ci.namespace, pinned.name)
            if plugin is None:
                raise missing_plugin(pinned.name, build.ci.namespace)
            specs[pinned.name] = usable_spec(plugin)
            generation = plugin["metadata"]["generation"]
            if as_pinned and pinned.generation not in (0, generation):
                raise NotYet(
                    f'Plugin "{pinned.name}" is at generation {generation}, and this CI pins'
                    f" {pinned.generation}; waiting for the Service to pin it again"
                )
        return specs

    def _pods_of_namesakes(self, ci: Obj) -> list[Obj]:
        store = self._context.store
        keys = store.find(kinds.POD, "ci", str(key_of(ci)))
        return [pod for key in keys if (pod := store.get(kinds.POD, *key))]

    def job(self, build: WantedBuild) -> BuildJob:
        return BuildJob(build, self._context.settings, self._context.network)


def _offered_recipe(ci: Obj) -> list[str]:
    """A preview offers nothing: code that nobody reviewed has made its images."""
    newest = (ci.get("status", {}).get("images") or [{}])[0]
    if not newest.get("recipe") or names.PREVIEW_LABEL in names.labels_of(ci):
        return []
    return [f"{key_of(ci).namespace}/{newest['recipe']}"]


def _owning_ci(pod: Obj) -> list[str]:
    if names.STAGE_LABEL in names.labels_of(pod):
        return []
    owner = names.controller_of(pod)
    is_ci = owner and (owner["apiVersion"], owner["kind"]) == (kinds.CI.api_version, kinds.CI.name)
    return [str(Key(key_of(pod).namespace, owner["name"]))] if owner and is_ci else []


def _number(pod: Pod) -> int:
    number = pod.annotations.get(pods.NUMBER, "")
    return int(number) if number.isdecimal() else 0
