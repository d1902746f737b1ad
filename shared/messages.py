"""The wire format: one JSON header frame, then one raw frame for each array. Nothing is ever unpickled."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import skeleton
from .actions import ACTIONS
from .errors import MotionFillError
from .jobs import FillRequest, FillResult
from .skeleton import Motion
from .spans import runs

VERSION = 2
MAX_FRAME_BYTES = 128 * 2**20
USER = "motionfill"  # for ZeroMQ's PLAIN handshake, whose password is the launch secret
READY = "MotionFill backend listening on port"  # the backend prints this line, ending in the port
_DTYPES = ("<f8", "|b1")
_MOTION = ("offsets", "root", "rotations")
# For each kind of message, its fields' types and its arrays.
_KINDS: dict[str, tuple[dict[str, type], set[str]]] = {
    "fill": (
        {"fps": float, "planted_height": float, "candidates": int, "seed": int, "variety": float, "sampler": str}
        | {"population": int, "generations": int, "like": bool},
        {"frames", "offsets", "root", "rotations", "keyed", "placed", "heading", "hints", "pins", "pinned", "path"},
    ),
    "cancel": ({}, set()),
    "progress": ({"share": float}, set()),
    "first": ({"warnings": list}, {*_MOTION, "actions"}),
    "result": ({"warnings": list}, {*_MOTION, "actions"}),
    "cancelled": ({}, set()),
    "error": ({"text": str}, set()),
}


class ProtocolError(MotionFillError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Bad message: {cause}. Install the add-on and the backend from the same release.")


@dataclass(frozen=True)
class Message:
    kind: str
    job: int
    fields: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def encode(message: Message) -> list[bytes]:
    arrays = {name: array if array.dtype == bool else array.astype("<f8") for name, array in message.arrays.items()}
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    header = {"version": VERSION, "kind": message.kind, "job": message.job, "fields": message.fields, "arrays": layout}
    return [json.dumps(header).encode(), *(array.tobytes() for array in arrays.values())]


def _array(description: Any, data: bytes) -> np.ndarray:
    dtype, shape = description
    if dtype not in _DTYPES or min(shape) < 0 or math.prod(shape) * np.dtype(dtype).itemsize != len(data):
        raise ProtocolError("an array does not match its description")
    return np.frombuffer(data, dtype).reshape(shape)


def decode(frames: Sequence[bytes]) -> Message:
    try:
        header = json.loads(frames[0])
        if header["version"] != VERSION:
            raise ProtocolError(f"it is in protocol version {header['version']}, and this side speaks {VERSION}")
        types, names = _KINDS[header["kind"]]
        fields, layout = header["fields"], header["arrays"]
        if {name: type(value) for name, value in fields.items()} != types or set(layout) != names:
            raise ProtocolError(f"its contents are not those of a '{header['kind']}'")
        if type(header["job"]) is not int:
            raise ProtocolError("its job is not a number")
        arrays = {name: _array(layout[name], data) for name, data in zip(layout, frames[1:], strict=True)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ProtocolError(f"it cannot be read ({type(error).__name__})") from error
    return Message(header["kind"], header["job"], fields, arrays)


def pack_request(request: FillRequest, job: int) -> Message:
    types, names = _KINDS["fill"]
    values = vars(request) | vars(request.motion)
    fields = {name: kind(values[name]) for name, kind in types.items()}
    return Message("fill", job, fields, {name: values[name] for name in sorted(names)})


def unpack_request(message: Message) -> FillRequest:
    arrays: dict[str, Any] = dict(message.arrays)
    motion = Motion(*map(arrays.pop, _MOTION))
    return FillRequest(motion=motion, **message.fields, **arrays)


def pack_result(result: FillResult, job: int, kind: str = "result") -> Message:
    """The kind "first" is the first candidate alone, sent ahead of the whole result."""
    arrays = {name: np.stack([getattr(one, name) for one in result.candidates]) for name in _MOTION}
    return Message(kind, job, {"warnings": result.warnings}, arrays | {"actions": result.actions})


def unpack_result(message: Message, request: FillRequest) -> FillResult:
    *motions, actions = arrays = [message.arrays[name] for name in (*_MOTION, "actions")]
    count, frames = 1 if message.kind == "first" else request.candidates, len(request.frames)
    shapes = [(skeleton.COUNT, 3), (frames, 3), (frames, skeleton.COUNT, 3, 3), (len(runs(~request.known)),)]
    sound = all(np.isfinite(array).all() for array in arrays) and np.isin(actions, range(len(ACTIONS))).all()
    if [array.shape for array in arrays] != [(count, *shape) for shape in shapes] or not sound:
        raise ProtocolError("the result does not fit the request")
    candidates = [Motion(*parts) for parts in zip(*motions, strict=True)]
    return FillResult(candidates, [str(warning) for warning in message.fields["warnings"]], actions.astype(int))
