"""Programs that the add-on runs. Each exits when its standard input closes, so none can outlive Blender."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import bpy

from .shared.errors import MotionFillError


def user_folder() -> Path:
    return Path(bpy.utils.extension_path_user(__package__, create=True))


class Child:
    def __init__(self, command: list[str], first_line: str = "") -> None:
        # A file, since a pipe cannot be polled on Windows and would fill up while Blender is busy.
        self.log = tempfile.TemporaryFile("a+b", buffering=0, dir=user_folder())  # noqa: SIM115
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
        try:
            self.process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                env=environment | {"PYTHONUTF8": "1"},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            assert self.process.stdin
            self.process.stdin.write(f"{first_line}\n".encode())
        except OSError as error:
            raise MotionFillError(
                f"Cannot start {command[0]} ({error.strerror}). Install the backend again."
            ) from error

    def output(self) -> str:
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def end(self, grace: float = 0) -> None:
        """`grace` is the seconds that it gets to stop what it has started."""
        assert self.process.stdin
        self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self.process.kill()
        self.process.wait()
        self.log.close()
