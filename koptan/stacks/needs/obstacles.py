"""What lets an app become Ready and still not work, where only its author can choose the cure."""

import re
from collections.abc import Iterator

from koptan.dockerfile import instructions
from koptan.stacks.model import DockerfilePlan, Note
from koptan.stacks.needs import literals
from koptan.stacks.needs.project import COMMENT_LINE, AppSource
from koptan.stacks.versions import npm_range

WINDOWS_PACKAGE = re.compile(r"dotnet:(.+[.-])win(?:32|-x64|-x86|-arm64)")
LOCKED = re.compile(r'"node_modules/((?:@[\w.-]+/)?[\w.-]+)": *\{\s*"version": *"([0-9.]{5,20})"')
PLAIN_RANGE = re.compile(r"[~^]?[0-9][0-9.x]{0,20}")
NPM_CI = re.compile(r"npm ci\b(?!.*\|\|)")
SETTINGS_FILE = r"""\.from_envvar\(\s*["'](\w{1,100})["']"""
# A list of plain names, none of which is "*".
FIXED_HOSTS = re.compile(
    r"""^ALLOWED_HOSTS *= *\[(?:\s*["'][\w.:-]+["'],?)*\s*\]\s*?(?:#|$)""", re.MULTILINE
)
# What a generated image does not act on.
# By language: (files, the sign in them, the warning, its field)
NOT_CARRIED_OVER = {
    "elixir": (
        ("config/config.exs", "config/prod.exs"),
        r'System\.(?:get_env|fetch_env!?)\("(?!PORT"|MIX_)([A-Z][A-Z0-9_]{1,99})"',
        "{path} reads variables such as {found} while the release is built, so the Service's"
        " values don't reach it; move those lines to config/runtime.exs, or give values that"
        " are not secret in build.args",
        "build.args",
    ),
    "site": (
        ("netlify.toml", "_redirects", "static/_redirects", "public/_redirects"),
        # A rule for every path is the history fallback, which nginx has.
        r"""^[ \t]*(?:from *= *["'])?(/(?!\*)[\w./:*-]{1,100})""",
        "the redirects in {path}, such as that of {found}, are not served;"
        " set them in your ingress, or add a Dockerfile",
        "",
    ),
}


def warnings(project: AppSource, plan: DockerfilePlan, is_site: bool) -> Iterator[str]:
    if plan.detected:
        yield from _windows_packages(project)
        yield from _unprepared_queries(project)
        yield from _not_carried_over(project, "site" if is_site else plan.detected.language)
    if plan.detected and plan.detected.package_manager == "npm":
        yield from _stale_lock(project)
    if plan.source == "repo":
        yield from _missing_lock(project, plan)
    if not plan.mends_settings:
        yield from _fixed_hosts(project)
    is_python = bool(plan.detected and plan.detected.language == "python")
    is_django = bool(project.package("python:django"))
    mends_debugging = plan.mends_settings if is_django else is_python
    if not is_site:
        yield from literals.warnings(project, bool(plan.key_source), mends_debugging)
    named = project.search(SETTINGS_FILE)
    if named and named.value not in project.image_variables:
        yield (
            Note(
                f"{named.source} takes settings from the file that {named.value} names; if the app"
                f" needs any, commit that file and add --env {named.value}=PATH",
                "env",
            )
        )


def _stale_lock(project: AppSource) -> Iterator[str]:
    """Searched as text, since a lock file may be too large to parse."""
    lock, manifest = project.folder.hint("package-lock.json"), project.folder.json("package.json")
    locked = dict(LOCKED.findall(lock))
    wanted = manifest.table("dependencies") | manifest.table("devDependencies")
    for name, stated in wanted.items() if locked else ():
        if not PLAIN_RANGE.fullmatch(str(stated)):
            continue
        if f'"node_modules/{name}"' not in lock or not _fits(locked.get(name, ""), stated):
            yield (
                f"{project.folder.at('package-lock.json')} does not fit package.json ({name[:100]}"
                f" {stated}), so `npm ci` will fail; run `npm install`, and commit the lock file"
            )
            return


def _missing_lock(project: AppSource, plan: DockerfilePlan) -> Iterator[str]:
    locks = "package-lock.json", "npm-shrinkwrap.json"
    runs = (step.text for step in instructions(plan.dockerfile) if step.keyword == "RUN")
    if not (project.folder.has("package.json") and any(map(NPM_CI.match, runs))):
        return
    if not any(folder.present(*locks) for folder in project.folder.walk(2)):
        yield (
            f"{plan.dockerfile_path} runs `npm ci`, which fails with no package-lock.json;"
            " run `npm install`, and commit the lock file"
        )


def _fits(version: str, stated: str) -> bool:
    try:
        return not version or npm_range(stated)(version)
    except ValueError:  # npm may still understand it
        return True


def _fixed_hosts(project: AppSource) -> Iterator[str]:
    texts = {path: text for path, text in project.settings.items() if "ALLOWED_HOSTS" in text}
    # Any other line that names the list may add to it.
    if sum(text.count("ALLOWED_HOSTS") for text in texts.values()) != 1:
        return
    [(path, text)] = texts.items()
    if FIXED_HOSTS.search(text):
        yield (
            f"{path} has a fixed ALLOWED_HOSTS, and Django answers 400 for any other host;"
            ' add os.environ.get("KOPTAN_HOST", "localhost") to that list'
        )


def _windows_packages(project: AppSource) -> Iterator[str]:
    for name in project.packages:
        stem = WINDOWS_PACKAGE.fullmatch(name)
        if stem and not any(p.startswith(f"dotnet:{stem[1]}linux") for p in project.packages):
            yield (
                f"{project.package(name)} is for Windows, and the image is Linux;"
                " add the same package for Linux beside it"
            )


def _unprepared_queries(project: AppSource) -> Iterator[str]:
    if not project.package("rust:sqlx"):
        return
    is_prepared = any(one.present(".sqlx", "sqlx-data.json") for one in project.folder.upward())
    if not is_prepared and (query := project.search_code(r"\bquery(?:_as|_scalar)?!")):
        yield (
            f"{query.source} has sqlx check its queries against a database, which a build lacks;"
            " run `cargo sqlx prepare`, and commit the folder .sqlx"
        )


def _not_carried_over(project: AppSource, kind: str) -> Iterator[str]:
    names, sign, warning, field = NOT_CARRIED_OVER.get(kind, ((), "", "", ""))
    for name in names:
        if found := re.search(sign, COMMENT_LINE.sub("", project.text(name)), re.MULTILINE):
            yield Note(warning.format(path=project.folder.at(name), found=found[1]), field)
            return
