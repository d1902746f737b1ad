"""The backend process and the socket to it. Nothing here waits unless it is asked to."""

import atexit
import itertools
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import bpy
import zmq

from .shared import messages
from .shared.errors import MotionFillError
from .shared.messages import Request, Result
from .shared.scenery import Scenery

PATIENCE = 180.0  # seconds without a word from the backend before it counts as hung


def _user_folder() -> Path:
    return Path(bpy.utils.extension_path_user(__package__, create=True))


def find_program() -> str:
    remedy = "Set Backend to the motionfill program in Edit > Preferences > Add-ons > MotionFill."
    if chosen := bpy.context.preferences.addons[__package__].preferences.backend_path:
        if program := shutil.which(Path(bpy.path.abspath(chosen)).expanduser()):
            return program
        raise MotionFillError(f"There is no program at {chosen}. {remedy}")
    own = _user_folder() / "backend" / ("Scripts" if os.name == "nt" else "bin")
    if program := shutil.which("motionfill", path=own) or shutil.which("motionfill"):
        return program
    raise MotionFillError(f"The MotionFill backend was not found. Install it as the README says. {remedy}")


class _Launch:
    """One run of the backend. It exits when its standard input closes, so it cannot outlive Blender."""

    def __init__(self, program: str) -> None:
        self.program, self.secret = program, secrets.token_hex(32)
        self.socket: zmq.Socket | None = None
        # A file, since a pipe cannot be polled on Windows and would fill up while Blender is busy.
        self.log = tempfile.TemporaryFile("a+b", buffering=0, dir=_user_folder())  # noqa: SIM115
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
        try:
            self.process = subprocess.Popen(
                [program, "serve"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                env=environment | {"PYTHONUTF8": "1"},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            assert self.process.stdin
            self.process.stdin.write(f"{self.secret}\n".encode())
        except OSError as error:
            raise MotionFillError(f"Cannot start {program} ({error.strerror}). Install the backend again.") from error

    def output(self) -> str:
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def connect(self) -> zmq.Socket | None:
        """The socket, once the backend has said which port it took."""
        if not self.socket and (ready := re.search(messages.READY + r" (\d+)\s", self.output())):
            socket: zmq.Socket = zmq.Context.instance().socket(zmq.DEALER)
            socket.linger = socket.sndhwm = 0
            socket.plain_username, socket.plain_password = messages.USER.encode(), self.secret.encode()
            socket.connect(f"tcp://127.0.0.1:{ready[1]}")
            self.socket = socket
        return self.socket

    def end(self) -> None:
        if self.socket:
            self.socket.close()
        assert self.process.stdin
        self.process.stdin.close()
        self.process.kill()
        self.process.wait()
        self.log.close()


class Backend:
    """Runs one job at a time: `submit`, then `poll` until `request` is None. Its first candidate may come ahead."""

    def __init__(self) -> None:
        self.launch: _Launch | None = None
        self.request: Request | None = None  # of the job under way
        self.progress: float | None = None  # None until the backend has the job
        self.scenery = Scenery()  # of the latest job
        self._jobs = itertools.count(1)
        self._job = 0
        self._heard = 0.0

    def check_free(self) -> None:
        if self.request:
            raise MotionFillError("MotionFill is already working. Wait for it, or click Cancel.")

    def submit(self, request: Request) -> None:
        self.check_free()
        program = find_program()
        if not self.launch or self.launch.program != program or self.launch.process.poll() is not None:
            self.stop()
            self.launch = _Launch(program)
        self.scenery = request.scenery
        self.request, self.progress, self._job, self._heard = request, None, next(self._jobs), time.monotonic()

    def poll(self, seconds: float = 0) -> Result | None:
        assert self.launch and self.request
        if socket := self.launch.connect():
            if self.progress is None:
                socket.send_multipart(messages.encode(messages.pack(self.request, self._job)))
                self.progress = 0.0
            while socket.poll(int(1000 * seconds)):
                message, self._heard = messages.decode(socket.recv_multipart()), time.monotonic()
                if message.kind == "error" and message.job in (0, self._job):
                    raise MotionFillError(message.fields["text"])
                if message.kind == "progress" and message.job == self._job:
                    self.progress = message.fields["share"]
                if message.kind == "need" and message.job == self._job:
                    wanted = set(message.fields["meshes"])
                    for part in (*(mesh for mesh in self.request.scenery.meshes if mesh.key in wanted), self.request):
                        socket.send_multipart(messages.encode(messages.pack(part, self._job)), copy=False)
                if message.kind == "first" and message.job == self._job:
                    return messages.unpack_result(message, self.request)
                if message.kind == self.request.ANSWER and message.job == self._job:
                    request, self.request = self.request, None
                    return messages.unpack_result(message, request)
        else:
            time.sleep(seconds)

        if self.launch.process.poll() is not None:
            last = [line for line in self.launch.output().splitlines() if line.strip() and messages.READY not in line]
            cause = f"stopped ({last[-1].strip()[:300]})" if last else "stopped"
        elif time.monotonic() - self._heard > PATIENCE:
            cause = "stopped answering"
        else:
            return None
        self.stop()
        raise MotionFillError(f"The backend {cause}. Nothing was changed. Try again, which restarts it.")

    def cancel(self) -> None:
        """Forget the job under way, if there is one."""
        if self.request and self.launch and self.launch.socket:
            self.launch.socket.send_multipart(messages.encode(messages.Message("cancel", self._job)))
        self.request = None

    def stop(self) -> None:
        if self.launch:
            self.launch.end()
        self.launch = self.request = None


backend = Backend()
atexit.register(backend.stop)
