import os
import platform
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from koptan.cli import main
from koptan.errors import Problem
from koptan.sandbox import apt, demo, qemu, support, tools
from koptan.sandbox.background import Background
from koptan.sandbox.guest_process import BOOTED, Guest
from tests.support.wait import eventually

FILLER = """
import sys, time
from koptan.sandbox import cache

def fill(folder):
    with (folder.parent / "fills").open("a") as fills:
        fills.write("x")
    time.sleep(float(sys.argv[1]))
    (folder / "whole").touch()

assert (cache.folder("tool", fill) / "whole").exists()
"""


def koptan(*arguments, **env):
    return CliRunner().invoke(main, ["sandbox", *arguments], env=env)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KOPTAN_SANDBOX_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def filler(tmp_path):
    env = {**os.environ, "KOPTAN_CACHE_DIR": str(tmp_path)}
    return lambda seconds: subprocess.Popen([sys.executable, "-c", FILLER, str(seconds)], env=env)


def test_processes_that_need_one_tool_at_once_install_it_once(filler, tmp_path):
    processes = [filler(0.5) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert (tmp_path / "fills").read_text() == "x"


def test_an_install_that_was_killed_is_done_again(filler, tmp_path):
    killed = filler(600)
    eventually((tmp_path / "fills").exists)
    killed.kill()
    killed.wait()
    assert filler(0).wait() == 0


def test_another_system_is_refused_and_pointed_to_kind(home, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    result = koptan("up")
    assert result.exit_code == 1
    assert "this is Darwin" in result.output and "kind" in result.output


@pytest.mark.parametrize(
    ("library", "obstacle"),
    [
        (("glibc", "2.36"), ""),
        (("glibc", "2.100"), ""),
        (("glibc", "2.9"), "a Linux with glibc 2.9"),
        (("", ""), "a Linux without glibc"),
    ],
)
def test_any_linux_with_a_current_glibc_will_do(monkeypatch, library, obstacle):
    monkeypatch.setattr(platform, "libc_ver", lambda: library)
    assert support.obstacle() == obstacle


def test_a_system_without_apt_is_told_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Problem, match="install your system's apt and dpkg"):
        apt.download("bookworm", ["busybox-static"], True, ())


def guest(folder, first, later):
    """Plays qemu: the shell line `first` at the first boot, and `later` at the others."""
    script = f"echo x >>{folder}/boots; if mkdir {folder}/once; then {first}; else {later}; fi"
    return Guest(["sh", "-c", script], folder / "node.log", os.environ, patience=(0.5, 0.5, 1))


@pytest.mark.parametrize("first", ["exec sleep 600", "echo Kernel panic"])
def test_a_guest_that_hangs_or_panics_is_booted_again(tmp_path, first):
    node = guest(tmp_path, first, f"echo {BOOTED.decode()}; sleep 1.2; echo up; exec sleep 600")
    stuck = node.process
    node.wait_until(lambda: node.last_words().endswith("up"), every=0.05)
    assert stuck.poll() is not None and node.process.poll() is None
    assert "Boot 1 got no further" in node.log.read_text()
    node.stop()


@pytest.mark.parametrize(
    ("line", "words", "boots"),
    [
        ("exec sleep 600", "did not boot in 3 tries", 3),
        ("echo no such option; exit 1", "no such option", 1),
        (f"echo {BOOTED.decode()}", "exited with code 0", 1),
    ],
)
def test_a_guest_that_cannot_boot_is_given_up(tmp_path, line, words, boots):
    with pytest.raises(Problem, match=words):
        guest(tmp_path, line, line).wait_until(lambda: False, every=0.05)
    assert (tmp_path / "boots").read_text().count("x") == boots


def test_with_no_sandbox_status_fails_and_down_does_not(home):
    status, down = koptan("status"), koptan("down")
    assert (status.exit_code, "koptan sandbox up" in status.output) == (1, True)
    assert (down.exit_code, down.output) == (0, "No sandbox was running.\n")


def test_a_failed_start_names_its_cause_and_leaves_nothing_after_down(home):
    (home / "full").write_text("a file, where a folder is needed")
    up = koptan("up", KOPTAN_CACHE_DIR=str(home / "full"))
    assert up.exit_code == 1
    assert str(home / "full") in up.output and "Traceback" not in up.output
    assert str(home / "full") in koptan("status").output
    koptan("down")
    assert not (home / "cluster-state").exists()


def test_a_stale_process_id_is_not_signalled(home):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as bystander:
        (home / "cluster-state").mkdir()
        (home / "cluster-state/supervisor.pid").write_text(str(bystander.pid))
        output = koptan("down").output
        untouched = bystander.poll() is None
        bystander.kill()
    assert (output, untouched) == ("No sandbox was running.\n", True)


def test_stopping_a_background_process_ends_the_children_that_it_left(tmp_path, monkeypatch):
    script = "import os; os.system('echo $$; exec sleep 600')"
    (tmp_path / "parent.py").write_text(script)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    background = Background(tmp_path, "parent")
    with background.start("parent") as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert background.pid() == parent.pid
        assert background.stop()
    assert psutil.wait_procs([child], timeout=60)[1] == []


def test_elsewhere_the_demo_says_what_kind_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    (tmp_path / "docker").symlink_to("/bin/false")

    def said():
        return CliRunner().invoke(demo.demo, [str(tmp_path)], env={"PATH": str(tmp_path)}).output

    assert "Linux on aarch64, so the demo uses kind; install kind and helm" in said()
    for name in ("kind", "helm"):
        (tmp_path / name).symlink_to("/bin/false")
    assert "start Docker" in said()


def test_the_scripts_pass_shellcheck():
    scripts = [*qemu.GUEST_FILES.glob("*.sh"), demo.KIND_SCRIPT]
    checked = subprocess.run([tools.program("shellcheck"), *scripts], capture_output=True)
    assert checked.returncode == 0, checked.stdout.decode()
