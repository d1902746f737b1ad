"""Installing the backend, and sharing one."""

import os
import subprocess
import time

import bpy
import psutil
import pytest
import torch
from staging import character, fill

from motionfill.shared import messages

ops = bpy.ops.motionfill


@pytest.fixture
def online(monkeypatch, tmp_path):
    """The installer is held to this environment's torch, which the caches have."""
    (tmp_path / "constraints.txt").write_text(f"torch=={torch.__version__.partition('+')[0]}")
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "constraints.txt"))
    bpy.context.preferences.system.use_online_access = True
    yield
    bpy.context.preferences.system.use_online_access = False
    ops.remove_backend()


def test_installing_honours_the_online_setting(addon):
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        ops.install_backend()
    assert not addon.links.own_folder().exists()


def test_the_backend_installs_after_a_cancel_then_works_and_is_removed(addon, online):
    installation = addon.installing.installation
    installation.start()
    while installation.poll() and not installation.share:
        time.sleep(0.05)
    time.sleep(0.3)
    started = psutil.Process(installation.child.process.pid).children(recursive=True)
    installation.stop()
    assert not psutil.wait_procs(started, 5)[1] or all(
        one.status() == psutil.STATUS_ZOMBIE for one in started if one.is_running()
    )
    assert not addon.links.own_program()

    assert ops.install_backend() == {"FINISHED"} and not addon.installing.needed()
    character()
    fill()
    assert addon.connection.backend.launch.asked[0].startswith(str(addon.links.own_folder()))
    ops.remove_backend()
    assert not addon.links.own_folder().exists()


@pytest.fixture
def studio(addon, tmp_path):
    def keys(folder, *names):
        return subprocess.run(
            ["motionfill", "keys", tmp_path / folder, *names], check=True, capture_output=True, text=True
        ).stdout.splitlines()

    keys("keys", "first")
    command = ["motionfill", "serve", "--address=127.0.0.1:0", "--keys", tmp_path / "keys", "--offline"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        preferences = addon.links.preferences()
        preferences.server = f"127.0.0.1:{int(process.stdout.readline().removeprefix(messages.READY))}"
        try:
            yield preferences, keys
        finally:
            preferences.server = preferences.key_path = ""
            addon.connection.backend.stop()
            process.kill()


def test_a_shared_backend_serves_only_those_with_a_key(addon, studio, tmp_path, monkeypatch):
    (preferences, keys), obj = studio, character()
    with pytest.raises(RuntimeError, match="Set Key to your"):
        fill()
    ann, bob = keys("keys", "ann", "bob")
    assert os.name == "nt" or not os.stat(ann).st_mode & 0o077  # noqa: PTH116
    preferences.key_path = ann
    fill()
    assert addon.preview.record(obj) and isinstance(addon.connection.backend.launch, addon.links.Remote)
    (tmp_path / "keys" / "animators" / "bob.key").unlink()
    preferences.key_path = bob
    monkeypatch.setattr(addon.links.Remote, "FIRST_WORD", 1.0)
    with pytest.raises(RuntimeError, match="does not answer"):
        fill()


def test_an_address_is_never_served_without_keys():
    finished = subprocess.run(["motionfill", "serve", "--address=127.0.0.1:0"], capture_output=True, text=True)
    assert finished.returncode and "needs both --address and --keys" in finished.stderr
