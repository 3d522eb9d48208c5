"""An image's manifest and configuration, and the changes that the fast path makes to them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

from koptan.build.fast.layer import Layer
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.kube.kinds import Obj

# Past this size, the operator is no place to pack a layer.
MAX_LAYER_BYTES = 32 * 1024 * 1024
_NOTE = "Koptan replaced this layer with the files of a later commit"


@dataclass
class StoredImage:
    manifest: Obj
    config: Obj

    @property
    def working_dir(self) -> str:
        return str(self.config["config"].get("WorkingDir") or "/")

    def top_layers(self, copies: int, runs: int = 0) -> list[Obj]:
        """Their descriptors, if the history shows so many COPY steps, and then RUN steps."""
        count = copies + runs
        if not count:
            return []
        layers, steps = self.manifest["layers"], self._steps_with_layers()[-count:]
        is_whole = len(layers) == len(self.config["rootfs"]["diff_ids"]) >= count
        are_copies = ["#(nop) COPY " in step["created_by"] for step in steps]
        if not is_whole or are_copies != [True] * copies + [False] * runs:
            raise NeedsFullBuild(
                "the earlier image's top layers are not those of the last COPY steps"
            )
        top = list(layers[-count:])
        if not all(layer["mediaType"].endswith("gzip") for layer in top):
            raise NeedsFullBuild("the earlier image is not compressed by gzip")
        if sum(layer["size"] for layer in top[:copies]) > MAX_LAYER_BYTES:
            raise NeedsFullBuild(
                f"the copied files take over {MAX_LAYER_BYTES >> 20} MiB, compressed"
            )
        return top

    def replace_layer(self, from_top: int, layer: Layer, created: str) -> None:
        """`from_top` is 1 for the top layer."""
        described = {"digest": layer.digest, "size": layer.file.stat().st_size}
        self.manifest["layers"][-from_top] |= described
        self.config["rootfs"]["diff_ids"][-from_top] = layer.unpacked_digest
        self._steps_with_layers()[-from_top].update(created=created, comment=_NOTE)

    def relabel(self, labels: Mapping[str, str], created: str) -> None:
        self.config["created"] = created
        # The second is Docker's record of the container that the image was committed from.
        for section in ("config", "container_config"):
            if section in self.config:
                self.config[section]["Labels"] = {**self.config[section]["Labels"], **labels}
        last_step = self.config["history"][-1]
        if "#(nop) LABEL " in last_step["created_by"]:
            pairs = " ".join(f"{json.dumps(n)}={json.dumps(value)}" for n, value in labels.items())
            last_step.update(created=created, created_by=f"/bin/sh -c #(nop) LABEL {pairs}")

    def documents(self) -> tuple[bytes, bytes]:
        """The configuration, and the manifest that names it."""
        config = json.dumps(self.config).encode()
        described = self.manifest["config"] | {"digest": digest_of(config), "size": len(config)}
        return config, json.dumps(self.manifest | {"config": described}).encode()

    def _steps_with_layers(self) -> list[Obj]:
        return [step for step in self.config["history"] if not step.get("empty_layer")]


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
