"""What the app's source shows that the image itself must allow for."""

import re
from dataclasses import replace

from koptan.errors import Problem
from koptan.stacks import kept
from koptan.stacks.folder import Folder
from koptan.stacks.model import DockerfilePlan, Options
from koptan.stacks.needs import literals
from koptan.stacks.needs.dockerfile import StatedImage, image_of
from koptan.stacks.needs.local_data import local_data
from koptan.stacks.needs.project import AppSource
from koptan.stacks.placeholders import value_for

# A client that is made when its module loads, as in `new Stripe(process.env.KEY)`.
MAKES_A_CLIENT = re.compile(
    r"\b(?:new \w+|neon|postgres|createClient)\(\s*process\.env\.([A-Z]\w{1,99})"
)
ADDRESS = re.compile(r"(?:DATABASE|DB|POSTGRES\w*|REDIS)_UR[LI]")


def project_of(folder: Folder, plan: DockerfilePlan, image: StatedImage) -> AppSource:
    stated = dict.fromkeys(image.values, plan.dockerfile_path) if plan.source == "repo" else {}
    return AppSource(folder, stated, "\n".join([image.command, *plan.commands.values()]))


def with_source_findings(
    folder: Folder, plan: DockerfilePlan, options: Options, runs_source: bool = False
) -> tuple[DockerfilePlan, dict[str, object]]:
    """The second result holds the values with which to fill in a template again."""
    image = image_of(plan.dockerfile, options.target)
    project = project_of(folder, plan, image)
    found = local_data(project, image, plan.source == "template")
    moved = [data for data in found if data.link or data.committed]
    values: dict[str, object] = {}
    if moved:
        values = {"local_data": moved, "user": image.user, "volume": kept.VOLUME}
    try:
        edits = literals.edits(project) if runs_source else []
        if plan.detected and plan.detected.framework == "next":
            values["build_placeholders"] = _placeholders(project)
    except Problem:  # the limits of reading
        edits = []
    key = next((folder.at(edit.path) for edit in edits if edit.is_key), "")
    return replace(plan, local_data=found, key_source=key), {**values, "literals": edits}


def _placeholders(project: AppSource) -> dict[str, str]:
    """Next.js loads each route's module while it builds."""
    names = {name for name in project.variables if ADDRESS.fullmatch(name)}
    names |= {name for code in project.code.values() for name in MAKES_A_CLIENT.findall(code)}
    # The build gives these a value, or would write the made-up one into the app.
    files = project.folder.files(".env", ".env.production", "config.js", "config.mjs", "config.ts")
    stated = " ".join(project.text(name) for name in files if name.startswith((".env", "next.")))
    database = "postgres://build:build@build.invalid/build"
    found = {
        name: value_for(name, "").format(database=database)
        for name in sorted(names)[:50]
        if name not in stated and not name.startswith("NEXT_PUBLIC_")
    }
    has_schema = project.package("node:@t3-oss/env-nextjs")
    return found | ({"SKIP_ENV_VALIDATION": "1"} if has_schema else {})
