import json

import pytest

from koptan.kube.brief_lists import page_decoder
from koptan.kube.decoding import MAX_DEPTH, decode

TEXT = '"]}\\"é🚀[\\\\"'


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"[":', "}")])
def test_what_nests_too_deeply_becomes_null_and_the_rest_stays(opening, closing):
    def page(levels, inner):
        deep = opening * levels + inner + closing * levels
        return f"[{TEXT}, {deep}, 1, {deep}, {TEXT}]".encode()

    assert decode(page(10_000, TEXT)) == json.loads(page(MAX_DEPTH - 1, "null"))
    assert decode(page(MAX_DEPTH, TEXT)) == json.loads(page(MAX_DEPTH, TEXT))


@pytest.mark.parametrize("text", [b"", b'{"items": [', b"<html>", b"[" * 1000])
def test_broken_text_is_refused(text):
    with pytest.raises(ValueError, match="line 1"):
        decode(text)


@pytest.mark.parametrize("levels", [1, 500, 10_000])
def test_a_brief_list_has_the_spec_and_the_named_fields(levels):
    status = {"phase": "Ready", "events": [{"seq": 1}]}
    item = {"metadata": {"name": "é", "managedFields": []}, "spec": {"a": "?"}, "status": status}
    page = {"metadata": {"continue": "x"}, "items": [item, {"metadata": {}, "spec": {}}]}
    text = json.dumps(page).replace('"?"', "[" * levels + "]" * levels)
    found = page_decoder(["phase", "url"])(text.encode())
    first, second = found["items"]
    assert (first["metadata"]["name"], first["status"]["phase"]) == ("é", "Ready")
    assert (found["metadata"], second) == (page["metadata"], page["items"][1])
    assert json.dumps(first["spec"]).count("[") <= MAX_DEPTH
    if levels == 1:
        assert first == {"metadata": {"name": "é"}, "spec": {"a": []}, "status": {"phase": "Ready"}}
