"""The backend process: one client, one job at a time, over ZeroMQ on loopback."""

import os
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import zmq
from zmq.auth.thread import ThreadAuthenticator

from motionfill.progress import Progress
from motionfill.shared import messages
from motionfill.shared.errors import Cancelled, MotionFillError
from motionfill.shared.messages import Message, Result
from motionfill.shared.scenery import MAX_FACES, Mesh

PROGRESS_SECONDS = 0.05

# Given a request, a function to tell its progress to, and one for an early result.
Worker = Callable[[Any, Progress, Callable[[Result], None]], Result]


def read_launch_secret() -> str:
    """Take the secret from standard input, then exit as soon as that closes, as it does however the launcher ends."""
    secret = sys.stdin.readline().strip()
    if len(secret) < 16:
        raise MotionFillError("Write a secret of 16 or more characters to standard input, and keep it open.")

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            pass
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    return secret


class Server:
    def __init__(self, socket: zmq.Socket, workers: Mapping[str, Worker]) -> None:
        self.socket, self.workers = socket, workers
        self.meshes: dict[str, Mesh] = {}  # the longest unused first
        self.waiting: deque[tuple[bytes, Message]] = deque()
        self.cancelled: set[int] = set()

    def _send(self, client: bytes, message: Message) -> None:
        self.socket.send_multipart([client, *messages.encode(message)])

    def _receive(self) -> None:
        client, *frames = self.socket.recv_multipart()
        try:
            message = messages.decode(frames)
            if message.kind == "mesh":
                mesh = messages.unpack(message)
                mesh.check()
                self.meshes[mesh.key] = mesh
            elif message.kind in self.workers:
                self.waiting.append((client, message))
            elif message.kind != "cancel":
                raise messages.ProtocolError(f"the backend takes no '{message.kind}'")
            elif any(job.job == message.job for _, job in self.waiting):
                self.cancelled.add(message.job)
        except MotionFillError as error:
            self._send(client, Message("error", 0, {"text": str(error)}))

    def _keep(self, used: list[str]) -> None:
        """Forget the meshes that have gone unused longest, down to what one scene may hold."""
        self.meshes |= {key: self.meshes.pop(key) for key in dict.fromkeys(used)}
        faces = sum(len(mesh.triangles) for mesh in self.meshes.values())
        for key in list(self.meshes):
            if faces > MAX_FACES:
                faces -= len(self.meshes.pop(key).triangles)

    def _work(self, client: bytes, message: Message) -> Message:
        told = 0.0

        def progress(share: float) -> None:
            nonlocal told
            while self.socket.poll(0):
                self._receive()
            if message.job in self.cancelled:
                raise Cancelled
            if time.monotonic() - told > PROGRESS_SECONDS:
                told = time.monotonic()
                self._send(client, Message("progress", message.job, {"share": float(share)}))

        def early(first: Result) -> None:
            self._send(client, messages.pack(first, message.job, early=True))

        named = message.fields.get("meshes", [])
        if missing := [key for key in named if key not in self.meshes]:
            return Message("need", message.job, {"meshes": missing})
        try:
            request = messages.unpack(message, self.meshes)
            self._keep(named)
            return messages.pack(self.workers[message.kind](request, progress, early), message.job)
        except Cancelled:
            return Message("cancelled", message.job)
        except MotionFillError as error:
            return Message("error", message.job, {"text": str(error)})
        except Exception as error:
            traceback.print_exc()
            text = f"The backend failed ({type(error).__name__}: {error}). Try again, and report it if it repeats."
            return Message("error", message.job, {"text": text})

    def run(self) -> None:
        while True:
            while not self.waiting:
                self._receive()
            client, message = self.waiting[0]
            self._send(client, self._work(client, message))
            self.waiting.popleft()
            self.cancelled.discard(message.job)


def serve(secret: str, workers: Mapping[str, Worker]) -> None:
    context = zmq.Context()
    # The secret is checked in the handshake, so nothing that a stranger sends is ever read.
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    authenticator.configure_plain(passwords={messages.USER: secret})
    socket = context.socket(zmq.ROUTER)
    socket.plain_server = True
    socket.maxmsgsize = messages.MAX_FRAME_BYTES
    socket.bind("tcp://127.0.0.1:*")
    print(messages.READY, socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2], flush=True)
    Server(socket, workers).run()
