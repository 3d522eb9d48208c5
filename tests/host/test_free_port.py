"""Test workers and sandboxes choose their ports at the same time."""

import sys

from koptan.sandbox.process import free_port, run

TRY_FIRST = """
import itertools, sys
from koptan.sandbox import process
process._ports = itertools.chain([int(sys.argv[1])], process._ports)
print(process.free_port())
"""


def test_a_port_that_was_given_out_goes_to_no_other_process():
    mine = free_port()
    assert int(run([sys.executable, "-c", TRY_FIRST, str(mine)])) != mine
