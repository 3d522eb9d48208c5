"""Compiled stacks and native addons, with dependencies from their real registries."""

import shutil
from pathlib import Path

import pytest

from tests.support.building.buildah import Buildah
from tests.support.building.projects import Project, publisher
from tests.support.stand_ins.online import stand_in

pytestmark = pytest.mark.slow

APPS = Path(__file__).parents[2] / "benchmarks/apps"
WITH_CGO = """package main

import (
	"database/sql"
	"net/http"
	"os"

	_ "github.com/mattn/go-sqlite3"
)

func main() {
	db, _ := sql.Open("sqlite3", ":memory:")
	http.ListenAndServe(":"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var answer []byte
		db.QueryRow("select upper('open')").Scan(&answer)
		w.Write(answer)
	}))
}
"""  # noqa: E501
QUARKUS = """<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
<properties><maven.compiler.release>17</maven.compiler.release></properties>
<dependencyManagement><dependencies><dependency>
  <groupId>io.quarkus</groupId><artifactId>quarkus-bom</artifactId><version>3.33.2</version>
  <type>pom</type><scope>import</scope>
</dependency></dependencies></dependencyManagement>
<dependencies><dependency>
  <groupId>io.quarkus</groupId><artifactId>quarkus-rest</artifactId>
</dependency></dependencies>
<build><plugins><plugin>
  <groupId>io.quarkus</groupId><artifactId>quarkus-maven-plugin</artifactId>
  <version>3.33.2</version>
  <executions><execution><goals><goal>build</goal></goals></execution></executions>
</plugin></plugins></build></project>
"""
RESOURCE = """package shop;
@jakarta.ws.rs.Path("/")
public class Shop { @jakarta.ws.rs.GET public String state() { return "open"; } }
"""
ADDON = """
const hashed = require("bcrypt").hashSync("a", 4);
require("node:http").createServer((_, reply) => reply.end(hashed)).listen(process.env.PORT);
"""
SCHEMA = """generator client {
  provider = "prisma-client-js"
}
datasource db {
  provider = "sqlite"
}
model Note {
  id Int @id
}
"""
PRISMA = """
const { PrismaClient } = require("@prisma/client");
const { PrismaLibSql } = require("@prisma/adapter-libsql");
const prisma = new PrismaClient({ adapter: new PrismaLibSql({ url: ":memory:" }) });
require("node:http").createServer(async (_, reply) => {
  reply.end(JSON.stringify(await prisma.$queryRaw`select upper('open')`));
}).listen(process.env.PORT);
"""


@pytest.fixture(scope="module")
def tools(tmp_path_factory, registry):
    with Buildah(tmp_path_factory.mktemp("buildah"), registry) as buildah:
        yield buildah, publisher(registry, stand_in)


@pytest.fixture
def project(tmp_path, tools):
    yield Project(tmp_path, *tools)
    tools[0]("rm", "--all")


@pytest.mark.parametrize("name", ["chi", "axum", "spring"])
def test_an_app_of_the_benchmark_answers(project, name):
    shutil.copytree(APPS / name, project.folder, dirs_exist_ok=True)
    app = project.serves("open")
    if name == "spring":
        assert (app.root / "app/app.jar").stat().st_size < 100_000


def test_go_links_sqlite_with_cgo(project):
    module = "module shop\ngo 1.24\nrequire github.com/mattn/go-sqlite3 v1.14.28\n"
    project.write({"go.mod": module, "main.go": WITH_CGO})
    project.serves("OPEN", args={"CGO_CFLAGS": "-O0"})


def test_quarkus_answers(project):
    project.write({"pom.xml": QUARKUS, "src/main/java/shop/Shop.java": RESOURCE}).serves("open")


def test_an_addon_is_compiled_and_loads_in_the_slim_image(project):
    project.write({"package.json": {"dependencies": {"bcrypt": "6"}}, "server.js": ADDON})
    app = project.serves("$2b$04$", args={"npm_config_build_from_source": "true"})
    assert app.has("/app/node_modules/bcrypt/build/Release/bcrypt_lib.node")


def test_prisma_generates_its_client_and_queries(project):
    """Its engine for migrations comes from outside the registry, so none is run."""
    manifest = {
        "scripts": {"build": "prisma generate", "start": "node server.js"},
        "dependencies": {"@prisma/client": "7", "@prisma/adapter-libsql": "7"},
        "devDependencies": {"prisma": "7"},
    }
    project.write({"package.json": manifest, "prisma/schema.prisma": SCHEMA, "server.js": PRISMA})
    project.serves("OPEN", args={"PRISMA_SCHEMA_ENGINE_BINARY": "/bin/true"})
