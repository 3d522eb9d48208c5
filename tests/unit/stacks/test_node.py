import pytest

from tests.support.building.trees import argv, detected, planned, refusal


def package(scripts=None, needs=(), dev=(), **more):
    dependencies = {
        "dependencies": dict.fromkeys(needs, "1"),
        "devDependencies": dict.fromkeys(dev, "1"),
    }
    return {"scripts": scripts or {}, **dependencies, **more}


BUILD = {"build": "make"}


@pytest.mark.parametrize(
    ("manifest", "files", "command"),
    [
        (package({"start": "node web.js"}, main="a.js"), ["a.js"], "node web.js"),
        (
            package({"start": "npm run go", "go": "node a", "prego": "node b"}),
            [],
            "node b && node a",
        ),
        (package(main="lib/a"), ["lib/a.js", "server.js"], "node lib/a.js"),
        (package(main="index.js"), ["app.js", "server.js"], "node server.js"),
        (package(BUILD, main="dist/web.js"), [], "node dist/web.js"),
        (package(BUILD), ["src/index.ts"], "node dist/index.js"),
        (package(BUILD | {"start": "next dev"}, ["next"]), [], "next start"),
        (
            package(BUILD | {"start": "nest start", "start:prod": "node dist/main"}),
            [],
            "node dist/main",
        ),
        (package(BUILD, ["nuxt"]), [], "node .output/server/index.mjs"),
        (package(BUILD, ["express"], ["vite"]), ["server.js", "index.html"], "node server.js"),
        (package(needs=["express"]), ["index.js", "public/index.html"], "node index.js"),
        (package(module="index.ts"), ["index.ts", "bun.lock"], "bun index.ts"),
        (package({"start": "nodemon src/a.js"}), [], "node src/a.js"),
        (package({"start": "serve -s build"}, ["serve"]), [], "serve -s build"),
        (package(BUILD, dev=["vite", "nitro"]), [], "node .output/server/index.mjs"),
        (
            package(BUILD, dev=["@sveltejs/kit", "@sveltejs/adapter-auto"]),
            [],
            "node build/index.js",
        ),
        (
            package(BUILD | {"start": "ng serve", "serve:ssr:a": "node s.mjs"}, ["@angular/core"]),
            ["src/main.ts"],
            "node s.mjs",
        ),
    ],
)
def test_the_start_command_is_found(manifest, files, command):
    assert detected({"package.json": manifest} | dict.fromkeys(files, "")).entrypoint == command


ANGULAR = {"projects": {"shop": {"architect": {"build": {"options": {"outputPath": "dist/s"}}}}}}


@pytest.mark.parametrize(
    ("manifest", "files", "page", "fallback"),
    [
        (package(BUILD, dev=["vite"]), {"main.js": "", "index.html": ""}, "dist", True),
        (
            package(BUILD, dev=["vite"]),
            {"vite.config.ts": "root: 'ui', outDir: '../www'"},
            "www",
            True,
        ),
        (package(BUILD | {"start": "react-scripts start"}, ["react-scripts"]), {}, "build", True),
        (
            package(BUILD | {"start": "ng serve"}, ["@angular/core"]),
            {"angular.json": ANGULAR},
            "dist/s/browser",
            True,
        ),
        (package(BUILD, ["next"]), {"next.config.mjs": "{ output: 'export' }"}, "out", False),
        (package(BUILD | {"start": "astro dev"}, ["astro"]), {}, "dist", False),
        (package(BUILD | {"start": "expo start"}, ["expo"], main="router/entry"), {}, "dist", True),
        (package(BUILD | {"start": "npx serve -s build -l $PORT"}), {}, "build", True),
        (package({"start": "http-server"}), {"public/index.html": ""}, "public", False),
        (package({"build": "nuxt generate"}, ["nuxt"]), {}, ".output/public", True),
        (
            package(BUILD, ["express"], ["vite"]),
            {"index.html": "", "src/main.ts": ""},
            "dist",
            True,
        ),
        (
            package(BUILD | {"start": "react-router-serve"}, dev=["@react-router/dev"]),
            {"react-router.config.ts": "export default { ssr: false }"},
            "build/client",
            True,
        ),
        (
            package(dev=["prettier"]),
            {"public/index.html": "", "main.js": "alert()"},
            "public",
            False,
        ),
    ],
)
def test_a_build_with_no_server_is_served_by_nginx(manifest, files, page, fallback):
    result = planned({"package.json": manifest, **files})
    assert result.detected.entrypoint == f"{page}/index.html"
    assert "exec nginx" in argv(result)[2]
    assert (" /index.html;" in result.dockerfile) == fallback


@pytest.mark.parametrize(
    ("files", "manager", "expected"),
    [
        ({}, "npm", "npm install"),
        ({"package-lock.json": ""}, "npm", "npm ci"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm", "pnpm@8"),
        ({"yarn.lock": "# yarn lockfile v1", "package-lock.json": ""}, "yarn", "--frozen-lockfile"),
        ({"yarn.lock": "__metadata:\r\n  version: 8"}, "yarn", "yarn install --immutable"),
        ({"bun.lockb": b"\0"}, "bun", "bun install --frozen-lockfile"),
        ({"package.json": package({"start": "bun index.js"})}, "bun", "bun install"),
        ({"package.json": package({"start": "bun a"}), "yarn.lock": ""}, "yarn", "yarn@1 bun@1"),
        ({"package.json": {"engines": {"pnpm": "8.x"}}}, "pnpm", "pnpm@8\n"),
        (
            {
                "package.json": {
                    "devEngines": {"packageManager": {"name": "pnpm", "version": "^10"}}
                }
            },
            "pnpm",
            "pnpm@10\n",
        ),
        ({"package.json": {"packageManager": "pnpm@9.1.0+sha512.ab"}}, "pnpm", "pnpm@9.1.0\n"),
    ],
)
def test_the_package_manager_follows_the_lock_file(files, manager, expected):
    result = planned({"package.json": {}, "index.js": "", **files})
    assert result.detected.package_manager == manager and expected in result.dockerfile


def test_two_lock_files_are_listed():
    files = {"package.json": {}, "yarn.lock": "", "pnpm-lock.yaml": ""}
    assert "pnpm-lock.yaml, yarn.lock; delete the stale one, or set packageManager" in refusal(
        files
    )


def test_dev_dependencies_stay_when_the_start_command_is_one():
    for start, kept in (("tsx a.ts", True), ("node -r tsx/cjs a.ts", True), ("node a.js", False)):
        dockerfile = planned({"package.json": package({"start": start}, dev=["tsx"])}).dockerfile
        assert ("--omit=dev" not in dockerfile) == kept


def test_dev_dependencies_stay_when_the_next_configuration_imports_one():
    files = {"package.json": package(BUILD, ["next"], ["@next/mdx"])}
    assert "--omit=dev" in planned(files).dockerfile
    config = {"next.config.mjs": "import mdx from '@next/mdx'"}
    assert "--omit=dev" not in planned(files | config).dockerfile


@pytest.mark.parametrize(("start", "kept"), [("turbo run start", True), ("node a.js", False)])
def test_the_package_manager_stays_only_if_the_start_command_may_call_it(start, kept):
    files = {"package.json": package({"start": start}), "pnpm-lock.yaml": ""}
    assert ("pnpm@" in planned(files).dockerfile.rpartition("\nFROM ")[2]) == kept


WORKSPACE = {
    "package.json": {"workspaces": ["apps/*", "libs/**", "!apps/old"]},
    "package-lock.json": "",
    "apps/web/package.json": package(BUILD | {"start": "node a"}, ["ui"]),
    "apps/old/package.json": package({"start": "node old"}),
    "libs/ui/package.json": package(BUILD, ["core"], name="ui", main="dist/index.js"),
    "libs/deep/core/package.json": package(BUILD, name="core"),
    "libs/unused/package.json": package(BUILD, name="unused"),
}


@pytest.mark.parametrize("context", ["", "apps/web"])
def test_a_workspace_member_is_built_from_the_root_after_what_it_needs(context):
    result = planned(WORKSPACE, context_dir=context)
    built = [line.split()[2] for line in result.dockerfile.split("\n") if "run build" in line]
    assert built == ["./libs/deep/core", "./libs/ui", "./apps/web"]
    assert result.context_dir == "" and "WORKDIR /app/apps/web" in result.dockerfile


def test_a_folder_that_is_no_member_stands_alone():
    assert planned(WORKSPACE, context_dir="apps/old").context_dir == "apps/old"


def test_two_apps_in_a_workspace_are_listed():
    message = refusal(WORKSPACE | {"apps/api/package.json": package({"start": "node b"})})
    assert "apps/api, apps/web; set build.contextDir" in message


@pytest.mark.parametrize(
    ("language", "files"),
    [
        ("php", {"composer.json": {}, "public/index.php": ""}),
        ("ruby", {"Gemfile": "", "config.ru": ""}),
        ("python", {"requirements.txt": "django", "manage.py": "", "shop/wsgi.py": ""}),
        ("python", {"manage.py": "", "shop/wsgi.py": ""}),
    ],
)
def test_a_server_beside_a_build_script_gets_a_node_stage_for_its_assets(language, files):
    result = planned(files | {"package.json": package(BUILD, dev=["vite"]), ".nvmrc": "20"})
    assert result.detected.language == language and result.detected.version != "20"
    assert "node:20-slim AS assets" in result.dockerfile and "--from=assets" in result.dockerfile
    assert "node:" not in result.dockerfile.rpartition("\nFROM ")[2]


@pytest.mark.parametrize(
    ("manifest", "layered"),
    [
        (package(BUILD), True),
        (package(BUILD | {"prepare": "husky install"}), True),
        (package(BUILD | {"postinstall": "node patch.js"}), False),
        (package({"build": "npm install left-out && make"}), False),
        (package(BUILD, ["@prisma/client"]), False),
    ],
)
def test_dependencies_are_a_layer_of_their_own_unless_the_source_changes_them(manifest, layered):
    final = planned({"package.json": manifest}).dockerfile.rpartition("\nFROM ")[2]
    assert ("npm install" in final) == layered


def test_a_native_addon_of_the_project_gets_a_compiler_and_its_source():
    build = planned({"package.json": {}, "binding.gyp": "", "index.js": ""}).dockerfile
    assert build.startswith("FROM docker.io/library/node:22 AS build\nWORKDIR /app\nCOPY . .")


@pytest.mark.parametrize("head", ["", "---\n", "# Do not edit.\n\n"])
def test_pnpms_release_is_read_below_a_lock_files_header(head):
    files = {"package.json": {}, "index.js": "", "pnpm-lock.yaml": f"{head}lockfileVersion: '6.0'"}
    assert "pnpm@8" in planned(files).dockerfile


@pytest.mark.parametrize(
    ("stated", "files", "version"),
    [
        ("^16.0.1", {}, "22"),
        ("latest", {}, "22"),
        ("latest", {"package-lock.json": {}}, "18"),
        ("^15.1.0", {}, "18"),
        ("^16.0.1", {".nvmrc": "20"}, "20"),
    ],
)
def test_a_node_that_the_framework_refuses_gives_way_with_a_note(stated, files, version):
    manifest = {"scripts": {"build": "next build"}, "dependencies": {"next": stated}}
    result = planned({"package.json": manifest, ".nvmrc": "18"} | files)
    assert result.detected.version == version
    assert any("change the 18 in .nvmrc" in note for note in result.notes) is (version == "22")
