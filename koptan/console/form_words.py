"""The operator names a field by its place in a manifest. The console's user knows its label."""

import re

from koptan.client.editing.run_settings import RUN_SETTINGS

# A field that no form has keeps its path, as only a manifest can set it.
LABELS = {
    "source.repo": "Repository URL",
    "source.revision": "Branch",
    "source.tags": "Tags",
    "source.image": "Image",
    "source.secretRef": "Private repository",
    "build.contextDir": "Folder",
    "build.dockerfilePath": "Dockerfile",
    "build.language": "Stack",
    "build.startCommand": "Start command",
    "image.registry": "Registry",
    "image.repo": "Image name",
    "image.credentialsSecret": "Registry password",
    "expose.host": "Host",
    "expose.path": "Path",
    "expose.redirectFrom": "Redirect from",
    "expose.password": "Password",
    "resources.limits.memory": "Memory limit",
    "release.command": "Release command",
    "spec.processes": "Workers",
    "previews.provider": "Forge",
    "previews.baseURL": "Forge's API",
    "previews.tokenSecretRef": "Token for comments",
    "previews.max": "At most",
    "previews.ttl": "Idle time",
    "codeql.languages": "Languages",
    "custom.command": "Script",
    "custom.image": "Image",
    "repo.create.owner": "Owner",
    "repo.existing.provider": "Forge",
    "repo.existing.secretRef": "Access token",
    **{setting.path: setting.label for setting in RUN_SETTINGS},
}
# Whole paths only: not the end of build.resources.limits.memory, nor a part of a URL or a file.
_PATH = re.compile(r"(?<![-\w./])(?:spec\.)?[a-z]\w*(?:\.\w+)+(?![-\w/])")


def in_form_words(message: str) -> str:
    """Only the first line is Koptan's own. A program's log may follow, and stays as it is."""
    cause, newline, log = message.partition("\n")
    return _PATH.sub(_label, cause) + newline + log


def _label(path: re.Match[str]) -> str:
    label = LABELS.get(path[0]) or LABELS.get(path[0].removeprefix("spec."))
    return f"“{label}”" if label else path[0]
