"""Between the inputs of a Service's form and its spec, in both directions."""

import re
from dataclasses import dataclass

from koptan.api.pipeline import without_token
from koptan.client.editing import access
from koptan.client.editing.credentials import Credentials
from koptan.client.editing.run_settings import RUN_SETTINGS
from koptan.client.editing.specs import Fields, filled, stored_at
from koptan.client.first_deploy.remotes import RemoteUrl
from koptan.client.sizes import disk_size
from koptan.console import logins
from koptan.console.edits import changed, emptied_sections, merged_rows, text_at, ticked
from koptan.console.forms import FieldProblem, Form, at_field
from koptan.kube.kinds import Obj

# Inputs that are named after their place in the spec, and what a sentence calls each.
TEXTS = {
    "source.revision": "the branch",
    "source.tags": "the pattern of tags",
    "source.image": "the image",
    "build.contextDir": "the folder",
    "build.dockerfilePath": "the Dockerfile",
    "build.language": "the stack",
    "build.startCommand": "the start command",
    "image.registry": "the registry",
    "image.repo": "the image's name",
    "release.command": "the release command",
    "previews.provider": "the forge",
    "previews.baseURL": "the forge's API",
    "previews.ttl": "the idle time",
    "expose.host": "the host",
    "expose.path": "the path",
    "expose.tls.clusterIssuer": "the issuer",
    "maintenance.message": "the message",
    **{setting.path: setting.noun for setting in RUN_SETTINGS if setting.kind in ("text", "line")},
}
_NUMBERS = {
    "replicas": "the number of Pods",
    "previews.max": "the number",
    **{setting.path: setting.noun for setting in RUN_SETTINGS if setting.kind == "number"},
}
_SWITCHES = [setting.path for setting in RUN_SETTINGS if setting.kind == "switch"]
# A switch with neither word is left to its default.
_SWITCH_WORDS = {True: "Yes", False: "No"}
MEMORY = "resources.limits.memory"
_MOVED = "expose.redirectFrom"
# Each has a meaning of its own, even when empty, so it goes with its last field.
_SECTIONS = ("expose.tls", "resources.limits", "resources", "pod")


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    placeholder: str = ""


# The lists of a spec that the form shows as rows.
LISTS = {
    "processes": (
        Column("name", "Name", "worker"),
        Column("command", "Command", "the Procfile's line"),
    ),
    "cron": (
        Column("name", "Name", "clean-up"),
        Column("schedule", "Schedule", "0 3 * * *"),
        Column("timeZone", "Time zone", "UTC"),
        Column("command", "Command"),
    ),
    "databases": (Column("name", "Database"), Column("variable", "Variable", "DATABASE_URL")),
    "volumes": (
        Column("name", "Name", "uploads"),
        Column("mountPath", "Path", "/app/media"),
        Column("size", "Size", "5Gi"),
    ),
}


def shown(spec: Obj) -> dict[str, str]:
    """What the inputs hold for a stored Service."""
    values = {path: text_at(spec, path) for path in [*TEXTS, *_NUMBERS, MEMORY]}
    values |= {path: _SWITCH_WORDS.get(stored_at(spec, path), "") for path in _SWITCHES}
    values["repo"] = without_token(text_at(spec, "source.repo"))
    values["origin"] = "image" if values["source.image"] else "repo"
    sections = ("expose", "release", "previews", "maintenance")
    values |= {section: ticked(section in spec) for section in sections}
    values[_MOVED] = ", ".join(stored_at(spec, _MOVED) or [])
    values["release.rehearse"] = ticked(bool(stored_at(spec, "release.rehearse")))
    hosts = [values["expose.host"], *(stored_at(spec, "expose.hosts") or [])]
    values["expose.host"] = ", ".join(hosts) if hosts[0] else ""
    values["generatedSecrets"] = ", ".join(spec.get("generatedSecrets", []))
    if "healthCheck" in spec:
        values["healthCheck.path"] = values["healthCheck.path"] or "/"
    for name, columns in LISTS.items():
        for place, entry in enumerate(spec.get(name, [])):
            values |= {f"{name}.{place}.{c.name}": text_at(entry, c.name) for c in columns}
    return values


def repository(form: Form) -> RemoteUrl | None:
    """None for a Service that runs a ready image."""
    if form["origin"] != "image":
        return logins.repository(form)
    form.required("source.image", "an image")
    return None


def is_published(form: Form) -> bool:
    return bool(form["expose"] or form["expose.host"])


def password(form: Form, name: str) -> Credentials | None:
    if not (form["password"] and is_published(form)):
        return None
    with at_field("password"):
        return access.password(name, access.DEFAULT_USER, form["password"])


def created(form: Form) -> Fields:
    """The spec of a new Service, but for its variables and logins."""
    lists: Fields = {name: [filled(row) for row in _rows(form, name)] for name in LISTS}
    return filled(_fields(form) | lists)


def edited(spec: Obj, opened: Form, form: Form) -> Fields:
    """What to change in a stored spec."""
    # Compared as it is stored: there, 512 is bytes, and must give way to 512Mi.
    held = _fields(Form(opened.raw | {MEMORY: ""})) | {MEMORY: opened[MEMORY]}
    changes = changed(held, _fields(form))
    if form["origin"] == "image":
        # The inputs for a build are hidden, and what they held is kept for a way back.
        changes = {path: value for path, value in changes.items() if not path.startswith("build.")}
    for name in LISTS:
        if opened.rows(name) != form.rows(name):
            before, after = _rows(opened, name), _rows(form, name)
            changes[name] = merged_rows(stored_at(spec, name) or [], before, after) or None
    if form["forget_login"]:
        changes["source.secretRef"] = None
    if form["forget_password"] and not form["password"]:
        changes["expose.password"] = None
    if form["forget_registry_login"]:
        changes["image.credentialsSecret"] = None
    return changes | emptied_sections(spec, changes, _SECTIONS)


def inputs(form: Form, fields: Fields) -> dict[str, tuple[str, str]]:
    """For each path that the cluster may complain of: its input, and what to call it."""
    labels = TEXTS | _NUMBERS | {MEMORY: "the memory limit", "generatedSecrets": "each name"}
    found = {path: (path, label) for path, label in labels.items()}
    found |= {"source.repo": ("repo", "the repository"), "source": ("repo", "the repository")}
    found["expose.hosts"] = "expose.host", "each host"
    found[_MOVED] = _MOVED, "each host"
    for name, columns in LISTS.items():
        typed = {row["name"]: start for start, row in form.rows(name).items()}
        entries = fields.get(name)
        for place, entry in enumerate(entries if isinstance(entries, list) else []):
            if start := typed.get(entry["name"]):
                found[f"{name}[{place}]"] = f"{start}.{columns[-1].name}", ""
                for column in columns:
                    label = f"the {column.label.lower()}"
                    found[f"{name}[{place}].{column.name}"] = f"{start}.{column.name}", label
    return found


def _fields(form: Form) -> Fields:
    remote = repository(form)
    if form["source.revision"] and form["source.tags"]:
        raise FieldProblem("source.tags", "give a branch or a pattern of tags, not both")
    fields: Fields = {"source.repo": remote and remote.url}
    fields |= {path: form[path] for path in TEXTS}
    # The inputs of the other kind of source are hidden, and may still hold text.
    hidden = ["source.image"] if remote else ["source.revision", "source.tags"]
    fields |= dict.fromkeys(hidden)
    fields |= {path: form.number(path, label) for path, label in _NUMBERS.items()}
    fields |= {path: form[path] == _SWITCH_WORDS[True] for path in _SWITCHES if form[path]}
    fields |= {MEMORY: form.memory(MEMORY), "generatedSecrets": form.words("generatedSecrets")}
    hosts = _hosts(form, "expose.host")
    fields[_MOVED] = _hosts(form, _MOVED)
    fields |= {"expose.host": hosts[0] if hosts else "", "expose.hosts": hosts[1:]}
    fields["release.rehearse"] = True if form["release.rehearse"] and form["release"] else None
    is_present = {
        "expose": is_published(form),
        "maintenance": form["maintenance"],
        "release": form["release"] or form["release.command"],
        "previews": form["previews"],
        "healthCheck": form["healthCheck.path"],
    }
    # A hidden input may still hold text, which must neither publish an app nor close it.
    if not is_present["expose"]:
        fields |= dict.fromkeys(["expose.path", _MOVED])
    if not is_present["maintenance"]:
        fields["maintenance.message"] = None
    return fields | {section: {} for section, applies in is_present.items() if applies}


def _hosts(form: Form, name: str) -> list[str]:
    """People paste an address, and hosts know no letter case."""
    return [re.sub(r"^https?://|/$", "", host.lower()) for host in form.words(name)]


def _rows(form: Form, name: str) -> list[Obj]:
    rows: dict[str, Obj] = {}
    for start, row in form.rows(name).items():
        if not row["name"]:
            raise FieldProblem(f"{start}.name", "a name is needed")
        if row["name"] in rows:
            raise FieldProblem(f"{start}.name", f"{row['name']} is there twice")
        rows[row["name"]] = {column.name: row[column.name] for column in LISTS[name]}
        if row["size"]:
            with at_field(f"{start}.size"):
                rows[row["name"]]["size"] = disk_size(row["size"])
    return list(rows.values())
