"""BackupStore: a place that a namespace is copied to."""

from typing import Annotated

from koptan.api.base import Duration, Model, Name, Time, field, keyed_by, text
from koptan.api.journal import JournalStatus

# A namespace has one outside the cluster, and one that Koptan makes for its volumes.
NAME, IN_CLUSTER = "default", "in-cluster"


class BackupStoreSpec(Model):
    secret_name: Name = field(
        "The Secret with restic's variables, as `koptan backup setup` makes it.", "koptan-backups"
    )
    interval: Duration = field("How often everything is copied.", "1h")
    keep_days: int = field("How many days a copy stays.", 7, ge=1, le=3650)
    in_cluster: bool = field("Copy only the volumes, each to a claim beside it.", False)
    continues: Annotated[str, text(8, "^[0-9a-f]*$", "must be the ID of a writer")] = field(
        "The writer whose copies the namespace was restored from.", ""
    )


class TaskState(Model):
    name: str = field("objects, database/NAME, log/NAME, volume/CLAIM, drill/NAME, check or tidy.")
    succeeded_at: Time | None = field("When its last good run began.", None)
    tried_at: Time | None = field("When its last run began.", None)
    gone_at: Time | None = field("Since when its data no longer exists.", None)
    found: str = field("What its last good run reported.", "")
    omission: str = field("What its last good run had to leave out, and the cure.", "")
    failure: str = field("Why its last run failed.", "")
    job: str = field("The Job of its last run.", "")
    occasion: str = field("A hash of what called for that run.", "")


class BackupStoreStatus(JournalStatus):
    message: str = field("What is happening, or what went wrong.", "")
    image: str = field("The image that reads the store.", "")
    tasks: list[TaskState] = field(
        "Each copy and drill, and the store's upkeep.", list, json_schema_extra=keyed_by("name")
    )

    def task(self, name: str) -> TaskState:
        return next((task for task in self.tasks if task.name == name), TaskState(name=name))
