import contextlib
import subprocess

import figures
import pytest
import zmq

from motionfill.demo import STAND
from motionfill.shared import messages
from motionfill.shared.messages import Message

SECRET = "a secret of enough length"


@pytest.fixture(scope="module")
def port():
    with subprocess.Popen(["motionfill", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(SECRET, file=process.stdin, flush=True)
        yield int(process.stdout.readline().removeprefix(messages.READY))
        process.stdin.close()
        assert process.wait(10) == 0


def connect(port, secret=SECRET):
    socket = zmq.Context.instance().socket(zmq.DEALER)
    socket.linger, socket.rcvtimeo = 0, 60_000
    if secret:
        socket.plain_username, socket.plain_password = messages.USER.encode(), secret.encode()
    socket.connect(f"tcp://127.0.0.1:{port}")
    return socket


def answer(socket):
    while (message := messages.decode(socket.recv_multipart())).kind == "progress":
        pass
    return message


def test_it_reports_progress_then_the_first_candidate_then_all(port):
    request = figures.request(candidates=2)
    with connect(port) as socket:
        socket.send_multipart(messages.encode(messages.pack(request, 4)))
        assert messages.decode(socket.recv_multipart()).kind == "progress"
        answers = answer(socket), answer(socket)
    assert [(message.kind, message.job) for message in answers] == [("first", 4), ("result", 4)]
    (first,), (again, _) = (messages.unpack_result(message, request).candidates for message in answers)
    assert (first.rotations == again.rotations).all()


def test_a_job_can_be_cancelled(port):
    request = figures.request({0: (STAND, (0, 0), 0), 3000: (STAND, (0, -90), 0)}, candidates=8)
    with connect(port) as socket:
        socket.send_multipart(messages.encode(messages.pack(request, 5)))
        socket.recv_multipart()
        socket.send_multipart(messages.encode(Message("cancel", 5)))
        assert answer(socket) == Message("cancelled", 5)


def test_bad_messages_get_an_error_and_it_serves_on(port):
    with connect(port) as socket:
        for frames in ([b"hello"], messages.encode(messages.pack(figures.request(fps=0.0), 6))):
            socket.send_multipart(frames)
            assert answer(socket).kind == "error"
        socket.send_multipart(messages.encode(messages.pack(figures.request(), 7)))
        assert answer(socket).kind == "result"


@pytest.mark.parametrize("secret", [None, "not the secret of this launch"])
def test_a_client_without_the_secret_is_not_served(port, secret):
    with connect(port, secret) as socket:
        with contextlib.suppress(zmq.Again):
            socket.send_multipart([b"hello"], zmq.NOBLOCK)
        assert not socket.poll(500)
