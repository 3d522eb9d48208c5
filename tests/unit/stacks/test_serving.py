"""An app is reached: on every address, on $PORT, behind a proxy, and at its built files."""

import pytest

from tests.support.building.trees import argv, detected, example, instructions, planned

PYTHON = {"requirements.txt": "", "main.py": ""}
ADDRESS = '--host 0.0.0.0 --port "$PORT"'


def node(start, *needs, build="x", **files):
    scripts = {"start": start, "build": build}
    return {"package.json": {"scripts": scripts, "dependencies": dict.fromkeys(needs, "*")}} | files


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("chainlit run a.py -h", f"chainlit run a.py -h {ADDRESS}"),
        ("php artisan migrate && php artisan serve", f"&& php artisan serve {ADDRESS}"),
        ("bundle exec rackup -p $PORT", "rackup -p $PORT --host 0.0.0.0"),
        ("daphne a:b -b :: -p 1", "-p 1 --proxy-headers"),
        ("waitress-serve --listen=*:$PORT a:b", "x-forwarded-proto --listen=*:$PORT a:b"),
        ("php artisan queue:work", "php artisan queue:work"),
    ],
)
def test_a_server_gets_the_flags_that_it_lacks(line, expected):
    assert detected(PYTHON, start_command=line).entrypoint.endswith(expected)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "gradio", "app.py": ""}, 'export GRADIO_SERVER_PORT="$PORT"; '),
        ({"requirements.txt": "", "app.py": "import gradio as gr"}, "GRADIO_SERVER_PORT"),
        ({"streamlit_app.py": "import streamlit"}, 'streamlit_app.py --server.port "$PORT"'),
        ({"requirements.txt": "shiny", "app.py": ""}, f"shiny run app.py {ADDRESS}"),
        (node("node .next/standalone/server.js", "next"), 'export HOSTNAME="0.0.0.0"; '),
    ],
)
def test_a_framework_that_prefers_loopback_is_told_where_to_listen(files, expected):
    assert expected in argv(planned(files))[-1]


def test_a_command_that_listens_on_loopback_gets_a_warning():
    notes = planned(PYTHON | {"Procfile": "web: gunicorn -b 127.0.0.1:$PORT a:b"}).notes
    assert any("outside the Pod" in note for note in notes)


@pytest.mark.parametrize(
    ("files", "is_opened"),
    [
        (PYTHON | {"main.py": "app.run(debug=True)"}, True),
        (PYTHON | {"main.py": "uvicorn.run(make(), host='localhost')"}, True),
        (PYTHON | {"main.py": 'demo.launch(server_name="localhost")'}, True),
        (PYTHON | {"main.py": "app.run(port=int(a), host=b)"}, False),
        (PYTHON | {"main.py": "app = Dash()\napp.run()"}, False),
        (node("node index.js", "fastify", **{"index.js": "a.listen({ port }, b)"}), True),
        (node("node index.js", "fastify", **{"index.js": "a.listen({ port, host })"}), False),
        (node("node index.js", **{"index.js": "a.listen(port, '127.0.0.1')"}), True),
        (node("node index.js", **{"index.js": "a.listen(port)"}), False),
    ],
)
def test_code_that_listens_on_loopback_is_opened_to_the_cluster(files, is_opened):
    assert ("127.0.0.1" in planned(files).dockerfile) == is_opened


SPRING = {"pom.xml": "<project><a>spring-boot-maven-plugin</a></project>"}
OWN_CHOICE = {"src/main/resources/application.yml": "forward-headers-strategy: none"}


@pytest.mark.parametrize(
    ("files", "variable", "is_set"),
    [
        (PYTHON, "FORWARDED_ALLOW_IPS=*", True),
        (example("dotnet"), "ASPNETCORE_FORWARDEDHEADERS_ENABLED=true", True),
        (SPRING, "SERVER_FORWARDHEADERSSTRATEGY", True),
        (SPRING | OWN_CHOICE, "SERVER_FORWARDHEADERSSTRATEGY", False),
    ],
)
def test_a_server_trusts_the_forwarded_scheme(files, variable, is_set):
    assert (variable in planned(files).dockerfile.rpartition("\nFROM ")[2]) == is_set


STANDALONE = {"next.config.js": "module.exports = { output: 'standalone' }"}
TYPESCRIPT = {"tsconfig.json": '{\n "outDir": "./out"\n}'}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (node("node server.js", "next", **STANDALONE), "cp -R $folder/. .next/standalone/$folder"),
        (node("cd .next/standalone && node server.js", "next"), " .next/standalone/$folder"),
        (node("node ./o/standalone/apps/a/server.js", "next"), " o/standalone/apps/a/$folder"),
        (node("node -r a dist/main", **TYPESCRIPT), "dist/src/main.js dist/*/src/main.js"),
        (node("node dist/src/main.js", **TYPESCRIPT), " out/main.js "),
        (node("vite", "vite", **{"vite.config.ts": "base: '/a/'"}), "return 302 /a/;"),
        (node("react-scripts start", "react-scripts"), "ARG PUBLIC_URL=/\n"),
    ],
)
def test_what_a_build_writes_is_found(files, expected):
    assert expected in planned(files).dockerfile


@pytest.mark.parametrize(("release", "legacy"), [("^4.0.3", True), ("5.0.1", False)])
def test_webpack_4_gets_the_hash_that_it_needs(release, legacy):
    manifest = {"scripts": {"build": "x"}, "dependencies": {"react-scripts": release}}
    assert ("--openssl-legacy-provider" in planned({"package.json": manifest}).dockerfile) == legacy


def test_the_server_beside_a_library_is_started_with_its_framework():
    manifest = {"main": "lib.js", "devDependencies": {"express": "*"}}
    result = planned({"package.json": manifest, "lib.js": "export {}", "web.js": "a.listen(1)"})
    assert argv(result) == ["node", "web.js"] and "--omit=dev" not in result.dockerfile


LOCKED = {"Gemfile": "", "Gemfile.lock": "GEM\n\nPLATFORMS\n  ruby\n", "config.ru": ""}
SCRIPTED = {"composer.json": {"scripts": {"post-install-cmd": "x"}}, "index.php": ""}


@pytest.mark.parametrize(
    ("files", "last"),
    [
        (LOCKED, True),
        (LOCKED | {"Gemfile.lock": ""}, False),
        ({"index.php": ""}, True),
        (SCRIPTED, False),
        (PYTHON | {"uv.lock": "", "Aptfile": "jq"}, True),
    ],
)
def test_the_source_is_copied_last_and_only_once_where_nothing_is_made_from_it(files, last):
    steps = instructions(planned(files).dockerfile)
    copies = [index for index, step in enumerate(steps) if step[1].endswith(". .")]
    assert (copies == [len(steps) - 1]) == last


@pytest.mark.parametrize(
    ("files", "image"),
    [
        ({"build.gradle": ""}, "gradle:8-jdk21"),
        ({"build.gradle": "", ".java-version": "25"}, "gradle:9-jdk25"),
        (
            {
                "build.gradle": "",
                "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=gradle-7.6-bin.zip",
            },
            "gradle:7-jdk17",
        ),
    ],
)
def test_gradle_without_a_wrapper_has_a_pinned_major(files, image):
    assert f"/{image} AS build" in planned(files).dockerfile
