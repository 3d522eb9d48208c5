"""A preview that 0.2.0 made keeps what it runs until its request's next commit."""

import pytest

from koptan.compat.previews import without_a_restart

TYPED = [
    lambda line: {"command": line},
    lambda line: {"release": {"command": line}},
    lambda line: {"build": {"startCommand": line, "args": {}}},
    lambda line: {"processes": [{"name": "mail"}, {"name": "worker", "command": line}]},
]


@pytest.mark.parametrize("typed", TYPED)
def test_a_command_with_the_parents_address_changes_only_with_the_next_commit(typed):
    old, new = typed("call shop-cd"), typed("call shop-pr-7-cd")
    live = {"metadata": {}, "spec": old, "status": {"serving": {"release": 1}}}
    live["status"]["latestRevision"] = "first"
    wanted = {"metadata": {}, "spec": new}
    for _ in range(2):
        live |= without_a_restart(wanted, live, "first")
        assert live["spec"] | old == live["spec"]
    after = without_a_restart(wanted, live, "second")["spec"]
    assert after == {"env": []} | typed("call shop-pr-7-cd")
