"""The run settings that are one plain value.

Each row makes an option of `koptan deploy`, an input of the console's form, and the advice for a
failure that names its field.
"""

from typing import Literal, NamedTuple


class RunSetting(NamedTuple):
    path: str  # in a Service's spec
    usage: str  # the flag, and unless it is a switch, a word for its value
    label: str
    help: str
    placeholder: str = ""
    kind: Literal["text", "line", "number", "switch"] = "text"

    @property
    def flag(self) -> str:
        return self.usage.partition(" ")[0]

    @property
    def noun(self) -> str:
        """What a sentence calls it."""
        return f"the {self.label.lower() if self.label[1].islower() else self.label}"


RUN_SETTINGS = (
    RunSetting(
        "resources.limits.cpu",
        "--cpu CORES",
        "CPU limit",
        "Each Pod's limit, such as 500m.",
        "500m",
    ),
    RunSetting(
        "port", "--port N", "Port", "The app gets it as PORT. Default: 8080.", "8080", "number"
    ),
    RunSetting(
        "healthCheck.path",
        "--health-path PATH",
        "Health check",
        "Probe this path, not only the port.",
        "/healthz",
    ),
    RunSetting(
        "command",
        "--command LINE",
        "Web command",
        "The web process, for any image.",
        "the image's own",
        "line",
    ),
    RunSetting(
        "pod.restricted",
        "--restricted",
        "Restricted",
        "Meet that level of Pod Security.",
        kind="switch",
    ),
)
