from koptan.api.journal import Event
from koptan.api.release import Record
from koptan.api.service import ServiceStatus


def test_changes_to_a_draft_leave_the_status_as_it_was():
    status = ServiceStatus(releases=[Record(revision="a" * 40, result="Running")])
    status.record(Event(kind="Push", message="🚀 café"))
    before = status.wire()

    draft = status.draft()
    assert draft == status
    draft.record(Event(kind="CIStarted", message="Building"))
    draft.releases[0].result = "Failed"
    draft.set_condition("Ready", False, "Building")

    assert [event.seq for event in draft.events] == [1, 2]
    assert status.wire() == before
