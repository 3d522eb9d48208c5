"""Java and Kotlin: one module of a Maven or Gradle build."""

import re
from dataclasses import dataclass

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.command import Command
from koptan.stacks.folder import Folder
from koptan.stacks.model import Note
from koptan.stacks.stack import AppFolder, Recipe, Stack, launchers, missing, several_apps
from koptan.stacks.versions import Wish, version_file

DEFAULT = "21"
GRADLE = ("build.gradle", "build.gradle.kts")
SETTINGS = ("settings.gradle", "settings.gradle.kts")
# framework: (how a build file names it, the property that sets its port)
FRAMEWORKS = {
    "quarkus": (r"quarkus", "quarkus.http.port"),
    "micronaut": (r"micronaut", "micronaut.server.port"),
    "spring-boot": (r"spring(?:framework)?[.-]?boot", "server.port"),
    "ktor": (r"\bktor", ""),
}
# What makes a framework trust X-Forwarded-Proto: (the setting, its variable, the value)
BEHIND_PROXY = {
    "spring-boot": ("forward-headers-strategy", "SERVER_FORWARDHEADERSSTRATEGY", "native"),
    "quarkus": ("proxy-address-forwarding", "QUARKUS_HTTP_PROXY_PROXY_ADDRESS_FORWARDING", "true"),
}
# The majors of Gradle that have an image, by the newest JDK that each list holds for.
GRADLE_IMAGES = {11: ("6", "7", "8"), 17: ("7", "8", "9"), 21: ("8", "9"), 24: ("8",)}
MAVEN_RUNS = r"(?:spring-boot|quarkus|micronaut)-maven-plugin|mainclass|main-class"
GRADLE_RUNS = (
    r"""["']org\.springframework\.boot["']|plugins\.spring\.?boot|["']io\.quarkus["']"""
    r"|mainclass|main-class|micronaut\.application"
)
GRADLE_VERSIONS = (
    r"(?:JavaLanguageVersion\.of|jvmToolchain)\(([^()\n]{1,40})\)",
    r"(?:target|source)Compatibility[ =(]{1,5}(?:JavaVersion\.toVersion\()?([^\s();]{1,40})",
)
POM_VERSIONS = ("maven.compiler.release", "java.version", "maven.compiler.target")
POM_ASIDES = ("pluginManagement", "name", "description")
STRING_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)


@dataclass(frozen=True)
class Module:
    folder: Folder
    file: str
    text: str  # the build file, without comments
    runs: bool


def detect(app: AppFolder) -> Recipe:
    maven = app.folder.has("pom.xml")
    if not maven and not app.folder.first(*GRADLE, *SETTINGS):
        raise missing(app, "pom.xml or build.gradle")
    root, modules = _maven_build(app.folder) if maven else _gradle_build(app.folder)
    given = app.command_without("mvn", "mvnw", "gradle", "gradlew")
    module = _module(app, modules, given)
    lineage = [other for other in reversed(modules) if other.folder in module.folder.upward()]
    source = module.folder.at(module.file)
    tool = app.found("package manager", "maven" if maven else "gradle", source)
    text = " ".join(other.text for other in lineage).lower()
    framework = next((name for name, (sign, _) in FRAMEWORKS.items() if re.search(sign, text)), "")
    app.found("framework", framework, source)
    if maven and not (framework or given) and "packaging=war " in module.text:
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"{source} builds a WAR, which needs a servlet container; "
            "set build.startCommand to one that the build fetches, or add a Dockerfile",
            "build.startCommand",
        )

    layout = "project" if given else _layout(module, framework, maven)
    if layout == "jar" and not (module.runs or re.search(f"{MAVEN_RUNS}|{GRADLE_RUNS}", text)):
        app.notes.append(
            Note(
                f"{source} names no main class: if the jar does not start, add one to its manifest "
                "or set build.startCommand",
                "build.startCommand",
            )
        )
    port = FRAMEWORKS[framework][1] if framework else ""
    option = f' -D{port}="$PORT"' if port else ""
    jar = "quarkus-run.jar" if layout == "quarkus" else "app.jar"
    start = "bin/start" if layout == "distribution" else f"java{option} -jar {jar}"
    command = given or Command(start, source)
    if port and (given or layout == "distribution"):
        variable = port.upper().replace(".", "_")
        command = Command(f'export {variable}="$PORT"; {command.line}', command.source)
    wrapper = _wrapper(app, root, maven)
    files = [other.folder.inside(root, other.file) for other in modules if other.file]
    files += root.present(*([] if maven else [*SETTINGS, "gradle.properties", "gradle.lockfile"]))
    stage = given and re.search(r"""task[ (]{1,3}["']?stage\b|register\(["']stage""", text)
    installs = layout == "distribution" or (given and "build/install/" in given.line)
    version = _version(app, lineage, maven)
    return Recipe(
        version=version,
        package_manager=tool,
        framework=framework,
        entrypoint=given.line if given else start,
        command=command,
        root=root,
        environment=_behind_proxy(module, framework),
        ignore=("target", "*/target") if maven else (".gradle", "build", "*/build"),
        values={
            "maven": maven,
            "wrapper": wrapper,
            "gradle": "" if maven else _gradle_major(root, int(version)),
            "manifests": files + ([wrapper] if wrapper else []),
            "folders": root.present(*([".mvn"] if maven else ["gradle", "buildSrc"])),
            "module": module.folder.inside(root),
            "home": app.folder.inside(root),
            "task": "stage" if stage else "installDist" if installs else "assemble",
            "layout": layout,
            "is_spring": framework == "spring-boot",
            "launchers": launchers(app.folder, given),
        },
    )


def _maven_modules(top: Folder) -> list[Module]:
    folders, modules = [top], []
    for folder in folders:  # grows as it goes
        pom = folder.xml("pom.xml")
        # What is only managed or talked about here is not used here.
        for parent in (pom, *pom.findall("build")):
            parent[:] = [child for child in parent if child.tag not in POM_ASIDES]
        text = "".join(f"{item.tag}={(item.text or '').strip()} " for item in pom.iter())
        runs = "packaging=pom " not in text and bool(re.search(MAVEN_RUNS, text.lower()))
        modules.append(Module(folder, "pom.xml", text, runs))
        below = (folder / (item.text or "").strip() for item in pom.findall("modules/module"))
        folders += [sub for sub in below if sub not in folders and sub.has("pom.xml")]
    return modules


def _maven_build(here: Folder) -> tuple[Folder, list[Module]]:
    for top in reversed(here.upward()[1:]):
        modules = _maven_modules(top) if top.has("pom.xml") else []
        if any(module.folder == here for module in modules):
            return top, modules
    return here, _maven_modules(here)


def _gradle_build(here: Folder) -> tuple[Folder, list[Module]]:
    top = next((place for place in here.upward() if place.first(*SETTINGS)), here)
    settings = _script(top, top.first(*SETTINGS))
    included = set(re.findall(r"[\w.-]+", settings))
    if here.name not in included:
        top = here
    modules = []
    for folder in top.walk(6):
        file = folder.first(*GRADLE)
        if folder == top or (file and folder.name in included):
            text = _script(folder, file)
            applied = [line for line in text.lower().split("\n") if "false" not in line]
            modules.append(
                Module(folder, file, text, bool(re.search(GRADLE_RUNS, " ".join(applied))))
            )
    return top, modules


def _script(folder: Folder, name: str) -> str:
    return STRING_OR_COMMENT.sub(lambda found: found[1] or "", folder.text(name))


def _module(app: AppFolder, modules: list[Module], given: Command | None) -> Module:
    below = [module for module in modules if app.folder in module.folder.upward()]
    if len(below) == 1 or (given and below):
        return below[0]
    runnable = [module for module in below if module.runs]
    runnable = [module for module in runnable if module.folder.has_folder("src")] or runnable
    if not runnable:
        raise missing(app, "module with a main class or a Spring Boot, Quarkus or Micronaut plugin")
    if len(runnable) > 1:
        folders = (module.folder for module in runnable)
        raise several_apps("modules that run", folders)
    return runnable[0]


def _layout(module: Module, framework: str, maven: bool) -> str:
    if framework == "quarkus":
        return "quarkus"
    # The application plugin's own jar holds no dependencies.
    application = re.search(r"\bapplication\b|mainClassName", module.text)
    return "distribution" if application and not maven and framework != "spring-boot" else "jar"


def _wrapper(app: AppFolder, root: Folder, maven: bool) -> str:
    name = "mvnw" if maven else "gradlew"
    part = ".mvn/wrapper/maven-wrapper.properties" if maven else "gradle/wrapper/gradle-wrapper.jar"
    if not root.has(name):
        return ""
    if not root.has(part) and part.rpartition("/")[2] in root.text(name):
        app.notes.append(f"{root.at(name)} is not used, because {part} is not committed")
        return ""
    return name


def _property(folder: Folder, file: str, name: str) -> Wish | None:
    pattern = rf"^[ \t]*{re.escape(name)}[ \t]*[=:][ \t]*(\S+)"
    found = re.search(pattern, folder.text(file), re.MULTILINE)
    return Wish(found[1], folder.at(file)) if found else None


def _pom_version(lineage: list[Module]) -> Wish | None:
    poms = [(module.folder.at("pom.xml"), module.folder.xml("pom.xml")) for module in lineage]
    known = {
        item.tag: Wish((item.text or "").strip(), path)
        for path, pom in reversed(poms)
        for item in pom.findall("properties/*")
    }
    wishes = [
        Wish(value.strip(), path)
        for path, pom in poms
        for plugin in pom.iter("plugin")
        if plugin.findtext("artifactId") == "maven-compiler-plugin"
        for name in ("release", "target", "source")
        if (value := plugin.findtext(f"configuration/{name}"))
    ]
    names = (*POM_VERSIONS, "maven.compiler.source", "jdk.version")
    wishes += [known[name] for name in names if name in known]
    for wish in wishes:
        for _ in range(8):
            wish = known.get(wish.text[2:-1], wish) if wish.text.startswith("${") else wish
        if not wish.text.startswith("${"):
            return wish
    return wishes[0] if wishes else None


def _gradle_version(lineage: list[Module]) -> Wish | None:
    for pattern in GRADLE_VERSIONS:
        for module in lineage:
            if not (found := re.search(pattern, module.text)):
                continue
            value = found[1].strip("\"' ")
            for other in lineage:
                assigned = rf"\b{re.escape(value)} ?= ?[\"']?([\w.]+)"
                if variable := re.search(assigned, other.text):
                    return Wish(variable[1], other.folder.at(other.file))
                if stated := _property(other.folder, "gradle.properties", value):
                    return stated
            return Wish(value, module.folder.at(module.file))
    return None


def _behind_proxy(module: Module, framework: str) -> dict[str, str]:
    if framework not in BEHIND_PROXY:
        return {}
    setting, variable, value = BEHIND_PROXY[framework]
    resources = module.folder / "src/main/resources"
    names = [name for name in resources.files("") if name.startswith("application")][:10]
    # A variable would override the app's own choice.
    return {} if any(setting in resources.hint(name) for name in names) else {variable: value}


def _gradle_major(top: Folder, jdk: int) -> str:
    """For a build with no wrapper to run. Gradle 9 has dropped much that older scripts use."""
    majors = next((found for newest, found in GRADLE_IMAGES.items() if jdk <= newest), ("9",))
    stated = re.search(
        r"gradle-([0-9]{1,2})\.", top.hint("gradle/wrapper/gradle-wrapper.properties")
    )
    if stated and stated[1] in majors:
        return stated[1]
    return "8" if "8" in majors else majors[0]


def _limit_of_gradle(top: Folder) -> Wish | None:
    """The newest long-lived JDK on which the wrapper's Gradle runs, if not the default one."""
    url = _property(top, "gradle/wrapper/gradle-wrapper.properties", "distributionUrl")
    found = url and re.search(r"gradle-([0-9]{1,2})\.([0-9]{1,2})", url.text)
    if not url or not found:
        return None
    release = int(found[1]), int(found[2])
    limits = (((5, 0), "8"), ((7, 3), "11"), ((8, 5), "17"))
    return next((Wish(jdk, url.source) for below, jdk in limits if release < below), None)


def _version(app: AppFolder, lineage: list[Module], maven: bool) -> str:
    top = lineage[-1].folder
    built_for = _pom_version(lineage) if maven else _gradle_version(lineage)
    # Gradle refuses any JDK but its toolchain's.
    toolchain = not maven and any(re.search(GRADLE_VERSIONS[0], item.text) for item in lineage)
    wish = (
        (built_for if toolchain and built_for and built_for.text.isdigit() else None)
        or _property(top, "system.properties", "java.runtime.version")
        or version_file(app.folder, (".java-version",), ("java",))
        or _property(top, ".sdkmanrc", "java")
        or built_for
        or (None if maven else _limit_of_gradle(top))
        or Wish(DEFAULT, "the default")
    )
    # 17, 1.8, JavaVersion.VERSION_1_8, temurin-21.0.2+13, openjdk64-11.0.2, 21.0.2-tem
    found = re.search(r"(?:^|[-_])(?:1[._])?([0-9]{1,2})(?![0-9])", wish.text)
    if not found:
        raise wish.unreadable(f"{DEFAULT} (a .java-version file overrides the build file)")
    number = int(found[1])
    # Temurin has no JRE image for the other old releases, and a newer JDK builds for them.
    number = next((kept for kept in (8, 11, 17) if number <= kept), number)
    return app.found("version", str(number), wish.source)


STACK = Stack("java", ("pom.xml", *GRADLE, *SETTINGS), detect)
