"""Go, Rust, Java and .NET: which of several things is the program."""

import re

import pytest

from tests.support.building.trees import argv, detected, planned, refusal

MAIN = "// Command x.\n/* package doc */\npackage main\n"
GO = {"go.mod": "module example.test/shop/v2", "cmd/api/api.go": MAIN, "cmd/worker/main.go": MAIN}


def crate(name, more=""):
    return f'[package]\nname = "{name}"\n{more}'


def pom(body=""):
    return f"<project>{body}</project>"


def csproj(sdk=".Web", body=""):
    return f'<Project Sdk="Microsoft.NET.Sdk{sdk}">{body}</Project>'


def test_go_finds_the_one_main_package():
    library = {"go.mod": "module a", "a.go": "package a", "a_test.go": MAIN}
    library["0gen.go"] = f"//go:build ignore\n\n{MAIN}"
    assert detected(library | {"cmd/web/main.go": MAIN}).entrypoint == "./cmd/web"
    assert (
        detected(library | {"server/s.go": MAIN, "examples/x/m.go": MAIN}).entrypoint == "./server"
    )
    assert argv(planned(GO | {"main.go": MAIN})) == ["/app/bin/shop"]
    assert "package main" in refusal(library)


def test_the_one_go_command_that_is_named_like_a_server_is_built_and_the_rest_are_named():
    result = planned(GO)
    assert result.detected.entrypoint == "./cmd/api"
    assert any("and not cmd/worker" in note for note in result.notes)


def test_several_go_servers_are_listed_and_either_field_settles_it():
    message = refusal(GO | {"cmd/web/main.go": MAIN})
    assert "cmd/api, cmd/web, cmd/worker" in message and "build.contextDir" in message
    by_folder = planned(GO, context_dir="cmd/worker")
    assert (by_folder.context_dir, by_folder.detected.entrypoint) == ("", "./cmd/worker")
    by_name = planned(GO, start_command="./api --quiet")
    assert argv(by_name) == ["/app/bin/api", "--quiet"] and "distroless" in by_name.dockerfile


def test_a_go_module_replaced_by_a_folder_widens_the_context():
    files = {"s/a/go.mod": "module a\nreplace b => ../b", "s/a/m.go": MAIN, "s/b/go.mod": ""}
    result = planned(files, context_dir="s/a")
    assert result.context_dir == "s" and "COPY b/go.mod b/" in result.dockerfile


def test_a_command_that_needs_the_build_tool_is_not_run():
    files = {"go.mod": "module a", "main.go": MAIN}
    result = planned(files | {"Procfile": "web: go run ."})
    assert argv(result) == ["/app/bin/a"] and "build tool" in result.notes[0]
    assert "build tool" in refusal(files, start_command="go run .")


@pytest.mark.parametrize(
    ("manifest", "files", "binary"),
    [
        (crate("a"), ["src/main.rs", "src/bin/seed.rs"], "a"),
        (crate("a", '[[bin]]\nname = "web"\npath = "src/main.rs"'), ["src/main.rs"], "web"),
        (crate("a", 'default-run = "b"'), ["src/main.rs", "src/bin/b.rs"], "b"),
        (crate("a"), ["src/lib.rs", "src/bin/web/main.rs"], "web"),
    ],
)
def test_rust_finds_the_binary(manifest, files, binary):
    assert detected({"Cargo.toml": manifest} | dict.fromkeys(files, "")).entrypoint == binary


def test_two_binaries_of_a_cargo_workspace_are_listed_and_either_field_settles_it():
    files = {"Cargo.toml": '[workspace]\nmembers = ["c/*"]', "Cargo.lock": ""}
    for name in "ab":
        files |= {f"c/{name}/Cargo.toml": crate(name), f"c/{name}/src/main.rs": ""}
    assert "a (in c/a), b (in c/b); set build.startCommand" in refusal(files)
    for options in ({"context_dir": "c/b"}, {"start_command": "b"}):
        result = planned(files, **options)
        assert result.context_dir == "" and "--locked" in result.dockerfile
        assert "--package b --bin b" in result.dockerfile


BOOT = "<plugin><artifactId>spring-boot-maven-plugin</artifactId></plugin>"


def test_the_maven_module_that_runs_is_built_with_what_it_needs():
    modules = (
        "<packaging>pom</packaging><modules><module>lib</module><module>web</module></modules>"
    )
    files = {"pom.xml": pom(modules), "lib/pom.xml": pom(), "web/pom.xml": pom(BOOT)}
    for context in ("", "web"):
        result = planned(files, context_dir=context)
        assert result.context_dir == "" and "--also-make --projects ./web" in result.dockerfile
        assert argv(result)[2] == 'exec java -Dserver.port="$PORT" -jar app.jar'
    assert "lib, web; set build.contextDir" in refusal(files | {"lib/pom.xml": pom(BOOT)})


@pytest.mark.parametrize(
    ("script", "task", "start"),
    [
        ("plugins { id 'org.springframework.boot' }", "assemble", "-jar app.jar"),
        ("plugins { application }", "installDist", "bin/start"),
        ("plugins { id 'io.quarkus' }", "assemble", "-jar quarkus-run.jar"),
    ],
)
def test_gradle_builds_what_its_plugins_can_run(script, task, start):
    result = planned({"build.gradle.kts": script})
    assert f"gradle --no-daemon {task}\n" in result.dockerfile
    assert result.detected.entrypoint.endswith(start)


@pytest.mark.parametrize(("build", "wrapper"), [("pom.xml", "mvnw"), ("build.gradle", "gradlew")])
def test_a_wrapper_is_mended_after_each_copy_or_left_out_if_incomplete(build, wrapper):
    dockerfile = planned({build: pom(), wrapper: "#!/bin/sh\r\n"}).dockerfile
    assert dockerfile.count(f"chmod +x {wrapper} && ./{wrapper}") == 2
    result = planned({build: pom(), wrapper: "maven-wrapper.properties gradle-wrapper.jar"})
    assert wrapper not in result.dockerfile and "is not committed" in result.notes[-1]


def test_a_plain_war_is_refused():
    assert "servlet container" in refusal({"pom.xml": pom("<packaging>war</packaging>")})


SOLUTION = {
    "All.sln": "".join(
        f'Project("{{F}}") = "{name}", "src\\{name}\\{name}.csproj", "{{1}}"\r\nEndProject\r\n'
        for name in ("Core", "Web", "Tests", "Admin")
    ),
    "src/Core/Core.csproj": csproj(""),
    "src/Web/Web.csproj": csproj(
        body='<ItemGroup><ProjectReference Include="..\\Core\\Core.csproj"/></ItemGroup>'
        "<PropertyGroup><AssemblyName>Shop.$(MSBuildProjectName)</AssemblyName></PropertyGroup>"
    ),
    "src/Tests/Tests.csproj": csproj(body='<PackageReference Include="Microsoft.NET.Test.Sdk"/>'),
}


def test_the_web_project_of_a_solution_is_published():
    result = planned(SOLUTION)
    assert result.detected.entrypoint == "dotnet Shop.Web.dll"
    assert "COPY src/Core/Core.csproj src/Core/" in result.dockerfile


def test_two_web_projects_are_listed_and_the_context_settles_it():
    files = SOLUTION | {"src/Admin/Admin.csproj": csproj()}
    assert "src/Web/Web.csproj, src/Admin/Admin.csproj; set build.contextDir" in refusal(files)
    assert planned(files, context_dir="src/Web").context_dir == "src"
    assert planned(files, context_dir="src/Admin").context_dir == "src/Admin"


def test_a_buildpack_procfile_finds_the_app_where_it_expects_it():
    files = SOLUTION | {"Procfile": "web: cd src/Web/bin/publish; ./Shop.Web"}
    assert "/out /app/src/Web/bin/publish" in planned(files).dockerfile


def test_a_go_workspace_is_searched_for_its_main_package():
    files = {"go.work": "use (\n\t./api // the server\n\t./lib\n)\nuse ./job", "lib/go.mod": ""}
    files |= {"api/go.mod": "module api", "api/main.go": MAIN, "old/go.mod": "", "old/m.go": MAIN}
    assert argv(planned(files)) == ["/app/bin/api"]
    assert planned(files, context_dir="api").context_dir == ""
    assert planned(files, context_dir="old").context_dir == "old"
    assert "and not job" in planned(files | {"job/go.mod": "", "job/main.go": MAIN}).notes[0]


def test_go_may_write_its_checksums_only_where_none_are_committed():
    files = {"go.mod": "module a\nrequire b.test/c v1.0.0", "main.go": MAIN}
    assert "-mod=mod" in planned(files).dockerfile
    assert "-mod=mod" not in planned(files | {"go.sum": ""}).dockerfile


def test_a_comment_in_go_mod_changes_nothing():
    clean = {"go.mod": "module a\n", "main.go": MAIN}
    note = "// require github.com/mattn/go-sqlite3 v1\n// was github.com/gin-gonic/gin\n"
    assert planned(clean | {"go.mod": f"module a\n{note}"}) == planned(clean)


def test_what_a_pom_says_about_itself_picks_no_framework():
    spring = "<parent><artifactId>spring-boot-starter-parent</artifactId></parent>"
    prose = "<name>No Micronaut</name><description>Ported from Quarkus</description>"
    assert planned({"pom.xml": pom(prose + spring)}) == planned({"pom.xml": pom(spring)})
    assert detected({"pom.xml": pom("<artifactId>vektor</artifactId>")}).framework == ""
    assert detected({"pom.xml": pom("<groupId>io.ktor</groupId>")}).framework == "ktor"


@pytest.mark.parametrize(
    ("settings", "prefixes"),
    [
        ('Figment::new().merge(Env::prefixed("NOTES_").global())', ["ROCKET_", "NOTES_"]),
        ('// Env::prefixed("NOTES_")', ["ROCKET_"]),
        ('a.merge(Env::prefixed("NOTES_")); b.merge(Env::prefixed("DB_"))', ["ROCKET_"]),
        ('rocket::Config::figment()\n.merge(Env::prefixed("DB_"))', ["ROCKET_"]),
        ('Env::prefixed("A; rm ")', ["ROCKET_"]),
    ],
)
def test_rocket_is_given_its_address_under_the_apps_own_prefix(settings, prefixes):
    files = {"Cargo.toml": crate("notes", '[dependencies]\nrocket = "0.5"')}
    result = planned(files | {"src/main.rs": "rocket::custom(load())", "src/config.rs": settings})
    assert re.findall(r"(\w+)ADDRESS=0.0.0.0", result.dockerfile) == prefixes
    assert re.findall(r'(\w+)PORT="\$PORT"', argv(result)[-1]) == prefixes


def test_a_refusal_offers_the_dockerfiles_that_have_another_name():
    war = {"pom.xml": pom("<packaging>war</packaging>"), "Dockerfile.dev": "FROM a"}
    assert "dockerfilePath" not in refusal(war)
    said = refusal(war | {"docker/Dockerfile.tomcat": "FROM a"})
    assert said.endswith("to use docker/Dockerfile.tomcat, set build.dockerfilePath to it")
