"""Reads a repository's pull requests, and keeps one comment on each."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field

from koptan.forges.interface import PullRequest, ReviewForge
from koptan.forges.rest import MAX_PAGE_BYTES, MAX_PAGES, Api, Refusal, Shape, has_next_page

MAX_COMMENT_PAGES = 5


class Page(NamedTuple):
    etag: str
    requests: list[PullRequest]
    has_next: bool


class _Comment(Shape):
    id: int
    body: str | None = Field(None, max_length=2**20)


@dataclass(frozen=True)
class PullRequests:
    forge: ReviewForge
    api: Api
    project: str

    async def open_pages(self, known: list[Page]) -> list[Page]:
        """A page of `known` that has not changed costs nothing of GitHub's rate limit."""
        pages: list[Page] = []
        for index in range(MAX_PAGES):
            etag = known[index].etag if index < len(known) else ""
            path = self.forge.pulls_path(self.project, index + 1)
            answer = await self.api.send("GET", path, etag=etag, limit=MAX_PAGE_BYTES)
            if answer.status == 304:
                pages.append(known[index])
            else:
                requests = self.forge.read_pulls(self.api, answer)
                pages.append(Page(answer.headers.get("ETag", ""), requests, has_next_page(answer)))
            if not pages[-1].has_next:
                break
        return pages

    async def read(self, number: int) -> PullRequest | None:
        """None if it was deleted. Ask only after a listing: a bad token gets 404 too."""
        path = self.forge.pull_path(self.project, number)
        try:
            answer = await self.api.send("GET", path, limit=MAX_PAGE_BYTES)
        except Refusal as refusal:
            if refusal.status in (404, 410):
                return None
            raise
        return self.forge.read_pull(self.api, answer)

    async def comment(self, number: int, known_id: int, marker: str, text: str) -> int:
        """Edit the comment that starts with `marker`, or else make it. Returns its id."""
        body = {"body": f"{marker}\n{text}"}
        comment_id = known_id or await self._find(number, marker)
        if comment_id:
            path = self.forge.comment_path(self.project, number, comment_id)
            try:
                await self.api.send(self.forge.edit_method, path, body)
                return comment_id
            except Refusal as refusal:
                # The comment was deleted, or it is another account's.
                if refusal.status not in (403, 404):
                    raise
        path = self.forge.comments_path(self.project, number)
        return (await self.api.read(_Comment, "POST", path, body)).id

    async def _find(self, number: int, marker: str) -> int:
        """A comment whose id was never stored, as after a crash or when a request reopens."""
        for page in range(1, MAX_COMMENT_PAGES + 1):
            path = f"{self.forge.comments_path(self.project, number)}?per_page=100&page={page}"
            answer = await self.api.send("GET", path, limit=MAX_PAGE_BYTES)
            for comment in self.api.parse(list[_Comment], answer):
                if (comment.body or "").startswith(marker):
                    return comment.id
            if not has_next_page(answer):
                break
        return 0
