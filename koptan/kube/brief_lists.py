"""Lists with only some fields of each status. To skip the histories saves most of the time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypedDict

from msgspec import Raw, json

from koptan.kube.client import Client
from koptan.kube.decoding import decode
from koptan.kube.kinds import Kind, Obj

# All but managedFields.
_METADATA = (
    *("name", "namespace", "uid", "resourceVersion", "generation", "labels", "annotations"),
    *("creationTimestamp", "deletionTimestamp", "ownerReferences", "finalizers"),
)


async def list_briefly(
    client: Client, kind: Kind, namespace: str, status_fields: Sequence[str] = (), labels: str = ""
) -> list[Obj]:
    """Each object has its whole spec. It is for reading: written back, it would lose the rest."""
    decode_page = page_decoder(status_fields)
    return await client.list_all(kind, namespace, labels=labels, decode_page=decode_page)


def page_decoder(status_fields: Sequence[str]) -> Callable[[bytes], Any]:
    metadata, status = (_only(dict.fromkeys(kept, Raw)) for kept in (_METADATA, status_fields))
    item = _only({"metadata": metadata, "spec": Raw, "status": status})
    items = list[item] | None  # type: ignore[valid-type]
    trimmer = json.Decoder(_only({"metadata": Raw, "items": items}))

    def decode_page(text: bytes) -> Any:
        # msgspec only cuts the text, as `decode` is what bounds a spec's nesting.
        with suppress(RecursionError):
            text = json.encode(trimmer.decode(text))
        return decode(text)

    return decode_page


def _only(fields: dict[str, Any]) -> Any:
    return TypedDict("Only", fields, total=False)  # type: ignore[operator]
