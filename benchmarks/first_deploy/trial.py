"""One app's first deploy: what `koptan deploy --yes` proposes, and what it learns from the run."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.first_deploy.running import IMAGE, Running, memory_limit
from benchmarks.first_deploy.visit import Failed, Probe
from koptan import stacks
from koptan.api.failure import Failure
from koptan.api.service import ServiceSpec
from koptan.cli.deploy.learning import MAX_CHANGES
from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy.lessons import FirstRun, Lesson, lesson_of
from koptan.client.first_deploy.proposal import needs_of, propose
from koptan.controllers.service.discovery import ReadOptions
from koptan.dockerfile import base_images
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.local import LocalTree
from tests.support.building.buildah import Buildah

NAME = "shop"


class Trial:
    def __init__(
        self, folder: Path, work: Path, logs: Path, buildah: Buildah, publish: Callable[[str], None]
    ) -> None:
        self.folder, self.work, self.logs = folder, work, logs
        self.buildah, self.publish = buildah, publish
        stated = folder.with_name(f"{folder.name}.json")
        self.probe = Probe(**json.loads(stated.read_text())) if stated.exists() else Probe()
        self.built: stacks.DockerfilePlan | None = None
        logs.mkdir(parents=True, exist_ok=True)

    def run(self) -> str:
        self._propose()
        learned: list[str] = []
        while True:
            try:
                return ", ".join([self._attempt(), *(f"learned {flags}" for flags in learned)])
            except Failed as failed:
                lesson = self._lesson(failed)
                if not (lesson and lesson.edit and lesson.is_safe) or len(learned) == MAX_CHANGES:
                    advice = f"; the deploy says: {lesson.cure}" if lesson else ""
                    raise Failed(f"{failed}{advice}") from None
                self.written = lesson.edit.applied_to(self.written)
                learned.append(lesson.flags)

    def _propose(self) -> None:
        edit = ServiceEdit(NAME)
        try:
            self.proposal = propose(edit, needs_of(LocalTree(self.folder), {}))
        except Problem as problem:
            raise Failed(f"no plan: {problem.message}") from None
        self.written = self.proposal.accepted(edit).applied_to({})
        if unanswered := set(self.proposal.required) - self.probe.env.keys():
            raise Failed(f"the deploy asks for {', '.join(sorted(unanswered))}")
        if unasked := self.probe.env.keys() - self.proposal.questions.keys():
            raise Failed(f"the deploy does not ask for {', '.join(sorted(unasked))}")
        for loss in self.proposal.losses(edit):
            raise Failed(f"the deploy stops: {loss}")

    def _attempt(self) -> str:
        (self.logs / "spec.json").write_text(json.dumps(self.written, indent=2))
        source = {"source": {"repo": "https://git.example.org/shop.git"}}
        self.spec = ServiceSpec.model_validate(self.written | source)
        self.plan = stacks.plan(LocalTree(self.folder), ReadOptions.of(self.spec).options)
        if self.plan != self.built:
            self._build()
        work = Path(mkdtemp(dir=self.work))
        running = Running(self.spec, self.plan, self.proposal, self.probe, self.buildah)
        # A network namespace belongs to one thread, and to the processes that it starts.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(running.apart, work, self.work.parent, self.logs).result()

    def _build(self) -> None:
        for image in base_images(self.plan.dockerfile, {}):
            name = image if "/" in image else f"docker.io/library/{image}"
            try:
                self.publish(name if ":" in name else f"{name}:latest")
            except KeyError:
                raise Failed(f"not tried: there is no stand-in for {image}") from None
        values = {variable.name: variable.value for variable in self.spec.env}
        flags = [f"--build-arg={name}={values[name]}" for name in self.plan.build_variables]
        for flag, text in (("file", self.plan.dockerfile), ("ignorefile", self.plan.dockerignore)):
            if text:
                (self.logs / flag).write_text(text)
                flags.append(f"--{flag}={(self.logs / flag).resolve()}")
        built = self.buildah.build(self.folder / self.plan.context_dir, IMAGE, *flags, check=False)
        (log := self.logs / "build.log").write_text(built.stdout)
        if built.returncode:
            raise Failed("the build fails", Failure(reason=Reason.BUILD_FAILED), log)
        self.built = self.plan

    def _lesson(self, failed: Failed) -> Lesson | None:
        if not (failed.failure and failed.log):
            return None
        run = FirstRun(
            NAME,
            self.spec,
            failed.failure,
            failed.log.read_text(errors="replace"),
            memory=memory_limit(self.spec),
            is_generated=self.plan.source == "template",
            engines=self.proposal.databases,
            samples=self.proposal.samples,
            sockets=failed.sockets,
        )
        return lesson_of(run)
