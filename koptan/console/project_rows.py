"""A Project as one row of the list, in place of its Services."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from koptan.api.pipeline import without_token
from koptan.api.project import ProjectStatus
from koptan.console import badges
from koptan.console.service_rows import ServiceRow, brief
from koptan.console.shared_lists import ListSource
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of


def row_of(project: Obj) -> ServiceRow:
    source = project["spec"]["source"]
    status = ProjectStatus.model_validate(project.get("status", {}))
    badge, newest = badges.project(status), next(iter(status.history), None)
    return ServiceRow(
        key=key_of(project),
        badge=badge,
        holds=(),
        cause=brief(status.message, source["repo"]) if badge.is_failure else "",
        url=status.url,
        stack=project["spec"].get("environment", ""),
        source=without_token(source["repo"]),
        revision=source.get("revision") or source.get("tags", ""),
        subject=newest.subject if newest else "",
        author=newest.author if newest else "",
        pushed=newest.time if newest else "",
        awaits_commit=False,
        plugins=(),
        databases=tuple(status.databases),
        preview_of=names.labels_of(project).get(names.PREVIEW_LABEL, ""),
        states=frozenset(),
        words="",
        section="projects",
    )


def folded(services: Iterable[ServiceRow], projects: Mapping[Key, ServiceRow]) -> list[ServiceRow]:
    """A Service stands alone for a user who may not see its Project."""
    members: dict[Key, list[ServiceRow]] = defaultdict(list)
    alone: list[ServiceRow] = []
    for row in services:
        project = Key(row.key.namespace, row.project)
        (members[project] if project in projects else alone).append(row)
    return alone + [with_members(row, members[key]) for key, row in projects.items()]


def with_members(row: ServiceRow, members: list[ServiceRow]) -> ServiceRow:
    """A Project is green only while each of its services works."""
    failing = next((one for one in members if one.badge.is_failure), None)
    if failing and not row.badge.is_failure:
        row = replace(row, badge=failing.badge, cause=f"{failing.key.name}: {failing.cause}")
    holds = tuple(dict.fromkeys(hold for one in members for hold in one.holds))
    states = [row.badge.word, *holds, *(["Failed"] if row.badge.is_failure else [])]
    named = sorted(one.key.name for one in members)
    return replace(
        row,
        holds=holds,
        members=tuple(named),
        states=frozenset(state.lower() for state in states),
        words=" ".join([str(row.key), row.source, row.revision, *named, *states]).lower(),
    )


PROJECT_ROWS = ListSource(kinds.PROJECT, row_of)
