import pytest

from koptan.client.data.users import other_releases


def stored(phase, generation=1, spec=None, **held):
    status = {field: {"release": number} for field, number in held.items()}
    status |= {"phase": phase, "observedGeneration": 1}
    return {"metadata": {"generation": generation}, "spec": spec or {}, "status": status}


READY, RUNNING = stored("Ready"), stored("Running", serving=2)


@pytest.mark.parametrize(
    ("service", "cd", "releases"),
    [
        (READY, RUNNING, []),
        (READY, {}, []),
        (READY, stored("Running", serving=2, previous=1), [2, 1]),
        (stored("Deploying"), stored("Deploying", serving=2, candidate=3), [2, 3]),
        (stored("Failed"), RUNNING, [2]),
        (stored("Ready", generation=2), RUNNING, [2]),
        (READY, stored("Running", generation=2, serving=2), [2]),
        (READY, stored("Failed", serving=2), [2]),
        (stored("Ready", spec={"rollbackTo": "v1"}), RUNNING, [2, 1]),
    ],
)
def test_a_release_is_read_unless_the_spec_surely_describes_it(service, cd, releases):
    assert other_releases(service, cd) == releases
