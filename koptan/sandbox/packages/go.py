"""Go modules. The downloads in Go's module cache are laid out as a proxy serves them."""

from koptan.sandbox import standins, tools
from koptan.sandbox.images import StandInImage
from koptan.sandbox.package_mirror import GO
from koptan.sandbox.packages.toolchain import PackageFetch, Toolchain, environment
from koptan.sandbox.process import run


def image(version: str) -> StandInImage:
    unused = ("go/test", "go/api", "*/testdata", "*_test.go")
    base = standins.with_conda(standins.c_compiler(), f"go-nocgo {version}.*", exclude=unused)
    # A module that go.sum lacks was checked against the public sums when it was fetched.
    settings = {"GOSUMDB": "off", "GOTOOLCHAIN": "local", "GOPATH": "/go", "CC": "gcc"}
    return base.extend(env={"GOROOT": "/usr/local/go", **settings})


def fetch(job: PackageFetch) -> None:
    root = tools.conda(f"go-nocgo {job.version}.*")
    places = {"GOROOT": str(root / "go"), "GOMODCACHE": str(job.mirror / GO)}
    env = environment(root, **places, GOFLAGS="-modcacherw", GOTOOLCHAIN="local")
    is_module = (job.app / "go.mod").exists() or (job.app / "go.work").exists()
    for step in [["download"]] if is_module else [["init", "app"], ["tidy"]]:
        run([root / "bin/go", "mod", *step], cwd=job.app, env=env)


TOOLCHAIN = Toolchain(r"^(1\.\d+)", "1.24", image, fetch)
