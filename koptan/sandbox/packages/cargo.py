"""Crates, fetched by Cargo, with the entries that a sparse index needs for them."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from koptan.sandbox import standins, tools
from koptan.sandbox.images import StandInImage
from koptan.sandbox.package_mirror import CARGO
from koptan.sandbox.packages.toolchain import PackageFetch, Toolchain, environment
from koptan.sandbox.process import run

_CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"


def image(version: str) -> StandInImage:
    # conda's own C compiler has no `cc`, and Debian's takes its place.
    compiler = ("x86_64-conda*", "bin/x86_64-conda*", "lib/gcc", "libexec/gcc", "lib/lib*san.so*")
    unused = (*compiler, "*librustc-*_rt.*", "bin/*clippy*", "bin/rustdoc")
    base = standins.with_conda(standins.c_compiler(), f"rust {version}.*", exclude=unused)
    return base.extend(env={"CARGO_HOME": "/usr/local/cargo"})


def fetch(job: PackageFetch) -> None:
    root, folder = tools.conda(f"rust {job.version}.*"), job.mirror / CARGO
    command = ["metadata", "--format-version=1", "--all-features"]
    found = json.loads(run([root / "bin/cargo", *command], cwd=job.app, env=environment(root)))
    for package in found["packages"]:
        if package["source"] == _CRATES_IO:
            # In Cargo's home, registry/src/INDEX/NAME is unpacked from registry/cache/INDEX.
            source = Path(package["manifest_path"]).parent
            crate = source.parents[2] / "cache" / source.parent.name / f"{source.name}.crate"
            own = folder / package["name"].lower()
            own.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(crate, own / f"{package['version']}.crate")
            entry = _index_entry(package, hashlib.sha256(crate.read_bytes()).hexdigest())
            (own / f"{package['version']}.json").write_text(json.dumps(entry))


def _index_entry(package: dict[str, Any], checksum: str) -> dict[str, Any]:
    dependencies = [
        {name: one[name] for name in ("req", "features", "optional", "target", "kind")}
        | {"name": one["rename"] or one["name"], "package": one["name"]}
        | {"default_features": one["uses_default_features"]}
        for one in package["dependencies"]
    ]
    same = {name: package[name] for name in ("name", "features", "links")}
    return {**same, "vers": package["version"], "deps": dependencies, "cksum": checksum}


TOOLCHAIN = Toolchain(r"^(1\.\d+)", "1", image, fetch)
