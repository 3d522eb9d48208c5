"""`koptan operator`: the operator's process."""

import asyncio
import os
from typing import Any

import click

from koptan import __version__, logs
from koptan.cli.garbage import quick_imports
from koptan.errors import Problem
from koptan.operator import flags
from koptan.reasons import Reason
from koptan.settings import SECRET_SETTINGS, Settings, variable_name


@click.command(
    params=flags.options(),
    epilog="Each flag has a variable: KOPTAN_ and its name. Secrets have only a variable: "
    + ", ".join(map(variable_name, SECRET_SETTINGS)),
)
@click.version_option(__version__, prog_name="koptan-operator")
def operator(**parsed: Any) -> None:
    """Run the operator."""
    try:
        settings = Settings.load(flags.given(parsed))
        # git and ssh inherit the environment, and talk to hosts that tenants choose.
        for name in SECRET_SETTINGS:
            os.environ.pop(variable_name(name), None)
        logs.configure(settings)
        _run(settings)
    except Problem as problem:
        failure = (
            click.UsageError if problem.reason == Reason.INVALID_SETTING else click.ClickException
        )
        raise failure(problem.message) from None


def _run(settings: Settings) -> None:
    with quick_imports():
        if settings.bootstrap_agent_key:
            from koptan.operator.agent_key import bootstrap as run
        else:
            from koptan.operator.process import run
    asyncio.run(run(settings))
