"""Follows a first deploy, and mends what its run shows to be wrong."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from koptan.cli.deploy.findings import with_answer
from koptan.cli.terminal import confirm, note, say
from koptan.client.editing import saving
from koptan.client.editing.edits import ServiceEdit
from koptan.client.failures import FAILURES
from koptan.client.first_deploy.first_run import read_lesson
from koptan.client.first_deploy.lessons import Lesson
from koptan.client.state.chain import Chain, read_chain, read_service
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason

MAX_CHANGES = 8
LOOK_SECONDS = 3.0

Follow = Callable[[], Coroutine[Any, Any, Chain]]


class Learner:
    def __init__(
        self, client: Client, key: Key, given: ServiceEdit, samples: Mapping[str, str], asks: bool
    ) -> None:
        self._client = client
        self._key = key
        self._given = given
        self._samples = samples
        self._asks = asks
        self._told: set[tuple[str, str]] = set()
        self._applied: list[str] = []

    async def until_it_serves(self, follow: Follow) -> Chain:
        try:
            while len(self._applied) < MAX_CHANGES:
                if chain := await self._attempt(follow):
                    return chain
            return await follow()
        finally:
            if self._applied:
                note(f"Learned from the run, and now in the spec: {' '.join(self._applied)}")

    async def _attempt(self, follow: Follow) -> Chain | None:
        """None once it has changed something."""
        following = asyncio.create_task(follow())
        try:
            while True:
                await asyncio.wait([following], timeout=LOOK_SECONDS)
                is_over = following.done()
                error = following.exception() if is_over else None
                if is_over and not (isinstance(error, Problem) and error.reason != Reason.TIMEOUT):
                    return following.result()
                if await self._learn():
                    return None
                if is_over:
                    return following.result()
        finally:
            following.cancel()

    async def _learn(self) -> bool:
        lesson = None
        with suppress(*FAILURES):
            chain = await read_chain(self._client, self._key)
            lesson = await read_lesson(self._client, chain, self._samples)
        if lesson is None or (lesson.evidence, lesson.cure) in self._told:
            return False
        self._told.add((lesson.evidence, lesson.cure))
        say((f"{lesson.evidence}.", "bold"), err=True)
        edit = self._agreed(lesson)
        if edit is None:
            name, namespace = self._key.name, self._key.namespace
            command = f": koptan deploy --name {name} -n {namespace} {lesson.flags}"
            note(f"To mend that, {lesson.cure}{command if lesson.flags else '.'}")
            return False
        service = await read_service(self._client, self._key)
        await saving.update(self._client, service, edit, warn=note)
        self._applied.append(lesson.flags)
        note(f"Trying again with {lesson.flags}")
        return True

    def _agreed(self, lesson: Lesson) -> ServiceEdit | None:
        if lesson.question and self._asks:
            edit = with_answer(ServiceEdit(self._key.name), lesson.question, "the app asks for it")
            return edit if edit.env else None
        if lesson.edit is None or (lesson.is_safe and not lesson.goes_against(self._given)):
            return lesson.edit
        return lesson.edit if self._asks and confirm(f"Shall Koptan {lesson.cure}?") else None
