"""A first deploy mends an app that really runs."""

import json
import subprocess
import sys

import pytest

from koptan.sandbox.standins import BUSYBOX

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# It reads no PORT, and says nothing of where it listens.
START = """if [ -z "$GREETING" ]; then echo "GREETING is not set"; exit 1; fi
echo "$GREETING" >/tmp/index.html
exec httpd -f -p 3000 -h /tmp
"""


def test_a_variable_a_silent_port_and_an_unused_database_are_seen(sandbox, apps, operator):
    files = {
        "Dockerfile": f"FROM {BUSYBOX}\nCOPY start /\nCMD {json.dumps(['sh', '/start'])}\n",
        "start": START,
        ".env.example": "GREETING=Hello\n",
        "app.json": json.dumps({"addons": ["heroku-postgresql"]}),
    }
    target = ["--kubeconfig", str(sandbox.kubeconfig), "-n", apps.namespace]
    deploy = ["deploy", apps.repository("shop", files).url, "--yes"]
    said = subprocess.run(
        [sys.executable, "-m", "koptan", *target, *deploy], capture_output=True, text=True
    )
    assert said.returncode == 0, said.stderr
    assert "Its sockets show that it listens on port 3000" in said.stderr
    assert "-e GREETING=Hello --port 3000" in said.stderr
    assert "Database shop-postgres has no table" in said.stderr
    assert apps.answer("shop") == "Hello\n"
