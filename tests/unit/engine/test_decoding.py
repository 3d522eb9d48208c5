import json

import pytest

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
