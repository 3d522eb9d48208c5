"""Puts a plan, the end of each backup Job and the archive's state into a Database's status."""

from koptan.api.database import Archive, DatabaseStatus
from koptan.api.journal import Event
from koptan.data import backups
from koptan.data.jobs import EndedJob
from koptan.data.naming import Names
from koptan.data.plan import DatabasePlan
from koptan.reasons import Reason

_REASONS = {"Ready": "Running", "Provisioning": "Provisioning", "Failed": "ServerFailed"}


def show(status: DatabaseStatus, named: Names, plan: DatabasePlan) -> None:
    phase, message = plan.health
    status.phase, status.secret = phase, named.server
    status.provider, status.version = plan.provider, plan.version
    status.extensions = list(plan.extensions)
    status.data_id = plan.data_id or status.data_id
    if phase == "Ready":
        # Only now does the server take this password, so only now should apps start with it.
        status.login_revision = plan.login.revision
    status.set_condition("Ready", phase == "Ready", _REASONS[phase], message)
    refused = ". ".join(plan.refusals)
    status.set_condition("Accepted", not refused, "ChangeRefused" if refused else "Valid", refused)
    status.message = f"{message}. Refused: {refused}" if refused else message
    if not plan.is_backed_up:
        status.conditions = [one for one in status.conditions if one.type != "BackedUp"]


def show_backup(status: DatabaseStatus, database: str, job: EndedJob) -> Event | None:
    """Returns the event that it recorded: a failure, or the first good dump after one."""
    before = next((one.message for one in status.conditions if one.type == "BackedUp"), "")
    had_failed = status.reason("BackedUp") in (Reason.BACKUP_FAILED, Reason.PARTLY_FAILED)
    status.last_backup_job = job.cursor
    event = None
    if job.has_succeeded:
        status.last_backup = backups.dump_of(job)
        status.dumps = backups.listed(job.said) or status.dumps
    if job.has_succeeded and (message := backups.omission_of(database, job)):
        status.set_condition("BackedUp", False, "PartlyFailed", message)
        if message != before:
            event = Event(kind="BackupFailed", message=message, time=job.time)
    elif job.has_succeeded:
        status.set_condition("BackedUp", True, "Dumped", f"The last dump is from {job.time}")
        if had_failed:
            message = f"The backup of Database {database} works again"
            event = Event(kind="BackupRecovered", message=message, time=job.time)
    else:
        message = backups.failure_of(database, job)
        status.set_condition("BackedUp", False, "BackupFailed", message)
        event = Event(kind="BackupFailed", message=message, time=job.time)
    if event:
        status.record(event)
    return event


def show_archive(status: DatabaseStatus, database: str, archive: Archive | None) -> Event | None:
    """Returns the event that it recorded: one when the archive stops, and one when it goes on."""
    had_failed = status.reason("Archiving") == Reason.ARCHIVE_FAILED
    status.archive, event = archive, None
    if archive and archive.phase == "Failed":
        message = (
            f"The archive of Database {database} has stopped, so new moments can't be restored."
            f" The server runs on\n{archive.message}"
        )
        status.set_condition("Archiving", False, "ArchiveFailed", message)
        event = None if had_failed else Event(kind="BackupFailed", message=message)
    elif archive and archive.phase == "Following":
        status.set_condition("Archiving", True, "Following", "Each commit reaches the archive")
        message = f"The archive of Database {database} works again"
        event = Event(kind="BackupRecovered", message=message) if had_failed else None
    else:
        status.conditions = [one for one in status.conditions if one.type != "Archiving"]
    if event:
        status.record(event)
    return event
