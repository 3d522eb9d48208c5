""".NET: one project of a folder or a solution, published."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import Element

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.command import Command
from koptan.stacks.folder import Folder, common_root
from koptan.stacks.manifest import parse_commented_json
from koptan.stacks.stack import AppFolder, Recipe, Stack, ambiguous, missing
from koptan.stacks.versions import Wish

DEFAULT = "8.0"
PROJECTS = (".csproj", ".fsproj", ".vbproj")
# MSBuild and NuGet look for these in every folder above a project.
SHARED = (
    "global.json",
    "Directory.Build.props",
    "Directory.Build.targets",
    "Directory.Packages.props",
    "nuget.config",
    "NuGet.config",
    "NuGet.Config",
)


@dataclass(frozen=True)
class DotnetProject:
    folder: Folder
    name: str

    @classmethod
    def at(cls, folder: Folder, path: str) -> "DotnetProject":
        file = folder / path
        return cls(file.parent, file.name)

    def __str__(self) -> str:
        return self.folder.at(self.name)

    @cached_property
    def xml(self) -> Element:
        return self.folder.xml(self.name)

    def setting(self, *names: str) -> Wish | None:
        """A property from the project, else from the Directory.Build.props above it."""
        props = [DotnetProject(place, SHARED[1]) for place in self.folder.upward()]
        for file in (self, *(file for file in props if file.folder.has(file.name))):
            for name in names:
                if value := (file.xml.findtext(f"PropertyGroup/{name}") or "").strip():
                    return Wish(value, str(file))
        return None

    def value(self, *names: str) -> str:
        """A property, with references to other properties filled in once."""

        def expand(found: re.Match[str]) -> str:
            other = self.setting(found[1])
            known = self.stem if found[1] == "MSBuildProjectName" else found[0]
            return other.text[:200] if other else known

        setting = self.setting(*names)
        return re.sub(r"\$\(([A-Za-z_]\w*)\)", expand, setting.text[:200]) if setting else ""

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def assembly(self) -> str:
        return self.value("AssemblyName") or self.stem

    @property
    def sdks(self) -> str:
        names = [self.xml.get("Sdk", ""), *(sdk.get("Name", "") for sdk in self.xml.iter("Sdk"))]
        return ";".join(names).lower()

    @property
    def is_web(self) -> bool:
        return "microsoft.net.sdk.web" in self.sdks

    @property
    def runs(self) -> bool:
        packages = {item.get("Include", "").lower() for item in self.xml.iter("PackageReference")}
        if "microsoft.net.test.sdk" in packages or self.value("IsTestProject").lower() == "true":
            return False
        default = "exe" if self.is_web or "sdk.worker" in self.sdks else "library"
        return (self.value("OutputType").lower() or default) == "exe"

    def with_references(self) -> list["DotnetProject"]:
        projects = [self]
        for project in projects:  # grows as it goes
            for item in project.xml.iter("ProjectReference"):
                other = DotnetProject.at(project.folder, item.get("Include", "."))
                if other not in projects and other.folder.has(other.name):
                    projects.append(other)
        return projects


def detect(app: AppFolder) -> Recipe:
    given = app.given_command
    if given and given.mentions("dotnet") and given.mentions("run", "watch"):
        given = app.command_without("dotnet")
    project = _project(app, given)
    app.found("project", str(project), "it is a web project" if project.is_web else "it runs")
    projects = project.with_references()
    above = dict.fromkeys(place for item in projects for place in item.folder.upward())
    files = [(item.folder, item.name) for item in projects]
    files += [(place, name) for place in above for name in place.present(*SHARED)]
    files += [(p.folder, name) for p in projects for name in p.folder.present("packages.lock.json")]
    root = common_root([app.folder, *(place for place, _ in files)])
    version, moniker, sdk = _versions(app, project)

    start = given or Command(shlex.join(["dotnet", f"{project.assembly}.dll"]), str(project))
    # A Procfile written for a buildpack finds the app in PROJECT/bin/publish.
    buildpack = "bin/publish" in start.line
    return Recipe(
        version=version,
        package_manager="nuget",
        framework=app.found("framework", "aspnetcore" if project.is_web else "", str(project)),
        entrypoint=start.line,
        command=Command(
            f'export ASPNETCORE_URLS="http://0.0.0.0:$PORT"; {start.line}', start.source
        ),
        root=root,
        libraries={
            item.get("Include", "").lower()
            for one in projects
            for item in one.xml.iter("PackageReference")
        },
        environment={"ASPNETCORE_FORWARDEDHEADERS_ENABLED": "true"},
        ignore=("**/bin", "**/obj"),
        values={
            "sdk": sdk,
            "moniker": moniker,
            "manifests": [place.inside(root, name) for place, name in files],
            "project": f"./{project.folder.inside(root, project.name)}",
            "locked": project.folder.has("packages.lock.json"),
            "home": project.folder.inside(app.folder, "bin/publish") if buildpack else ".",
            "forward": given is not None,
        },
    )


def _candidates(folder: Folder) -> list[DotnetProject]:
    paths = folder.files(*PROJECTS)
    for name in folder.files(".sln"):
        paths += re.findall(r'^Project\([^,\n]*, *"([^"\n]+proj)"', folder.text(name), re.MULTILINE)
    for name in folder.files(".slnx"):
        paths += [item.get("Path", "") for item in folder.xml(name).iter("Project")]
    projects = [DotnetProject.at(folder, path) for path in paths if path.endswith(PROJECTS)]
    found = [project for project in dict.fromkeys(projects) if project.folder.has(project.name)]
    return found or [
        DotnetProject(sub, name) for sub in folder.walk(3) for name in sub.files(*PROJECTS)
    ]


def _project(app: AppFolder, given: Command | None) -> DotnetProject:
    runnable = [project for project in _candidates(app.folder) if project.runs]
    if not runnable:
        raise missing(app, ".NET project that runs (the Web SDK, or OutputType Exe)")
    named = [p for p in runnable if given and given.mentions(p.assembly, f"{p.assembly}.dll")]
    choice = named or [project for project in runnable if project.is_web] or runnable
    choice = [project for project in choice if project.folder == app.folder] or choice
    if len(choice) > 1:
        cure = (
            "set build.contextDir to the folder of one, or build.startCommand to `dotnet NAME.dll`"
        )
        raise ambiguous("projects that run", choice, cure, "build.contextDir")
    return choice[0]


def _versions(app: AppFolder, project: DotnetProject) -> tuple[str, str, str]:
    """The runtime, its framework moniker, and the tag of the SDK's image."""
    sdk = _global_sdk(project.folder)
    names = ("TargetFramework", "TargetFrameworks")
    setting = project.setting(*names)
    if setting is None:
        version = ".".join(sdk.text.split(".")[:2]) if sdk else DEFAULT
        app.found("version", version, sdk.source if sdk else "the default")
        return version, "", sdk.text if sdk else version
    monikers = {
        found[1]: found[0]
        for moniker in project.value(*names).lower().split(";")
        if (found := re.fullmatch(r"net(?:coreapp)?([0-9]{1,2}\.[0-9])", moniker.strip()))
    }
    if not monikers:
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"{setting.source} targets {setting.text[:60]!r}, which has no Linux image; "
            f"target one such as net{DEFAULT}",
        )
    version = DEFAULT if DEFAULT in monikers else max(monikers, key=float)
    app.found("version", version, setting.source)
    newest = max(monikers, key=float)  # restoring covers every target
    if sdk and int(sdk.text.split(".")[0]) >= int(float(newest)):
        return version, monikers[version], app.found("SDK", sdk.text, sdk.source)
    return version, monikers[version], newest


def _global_sdk(folder: Folder) -> Wish | None:
    place = next((place for place in folder.upward() if place.has("global.json")), None)
    if place is None:
        return None
    settings = parse_commented_json(place.at("global.json"), place.text("global.json"))
    wish = Wish(settings.text("sdk", "version"), settings.path)
    if not wish.text:
        return None
    found = re.fullmatch(r"([0-9]{1,2}\.[0-9])(\.[0-9]{1,3})?(-[\w.]+)?", wish.text)
    if not found:
        raise wish.unreadable(f"{DEFAULT}.100")
    # Unless told to roll further, dotnet refuses an SDK of another feature band.
    strict = settings.text("sdk", "rollForward").lower() in ("", "patch", "latestpatch", "disable")
    exact = strict and len(found[2] or "") == 4 and not found[3]
    return Wish(wish.text if exact else found[1], wish.source)


STACK = Stack("dotnet", ("*.csproj", "*.sln", "*.slnx", "*.fsproj", "*.vbproj"), detect)
