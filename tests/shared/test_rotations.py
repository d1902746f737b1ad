import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from motionfill.shared import rotations as rot
from motionfill.shared.channels import respell, to_channels

ORDERS = ["XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]
angle = st.floats(-7, 7) | st.sampled_from([np.pi / 2, -np.pi / 2, np.pi])
triples = st.tuples(angle, angle, angle).map(np.array)
directions = triples.filter(lambda vector: np.linalg.norm(vector) > 0.01)


@given(triples)
def test_rotvecs_and_quaternions_agree_with_scipy_and_round_trip(vector):
    matrix = rot.from_rotvec(vector)
    assert np.allclose(matrix, Rotation.from_rotvec(vector).as_matrix())
    assert np.allclose(rot.from_quaternion(rot.to_quaternion(matrix)), matrix)
    assert np.allclose(rot.from_rotvec(rot.to_rotvec(matrix)), matrix)


@given(triples, st.sampled_from(ORDERS))
def test_eulers_agree_with_scipy_and_round_trip_in_gimbal_lock(angles, order):
    matrix = rot.from_euler(angles, order)
    assert np.allclose(matrix, Rotation.from_euler(order.lower(), angles[["XYZ".index(a) for a in order]]).as_matrix())
    assert np.allclose(rot.from_euler(rot.to_euler(matrix, order), order), matrix)


@given(directions, directions)
def test_between_turns_one_direction_into_another(source, target):
    for end in (target, -source):
        assert np.allclose(rot.between(source, end) @ rot.unit(source), rot.unit(end), atol=1e-5)


def test_heading_counts_whole_turns_and_ignores_a_backflip():
    turn = np.linspace(0, 9, 60)
    assert np.allclose(rot.heading(rot.about_axis(2, turn)), turn)
    assert np.allclose(rot.heading(rot.about_axis(2, 1.0) @ rot.about_axis(0, np.linspace(0, rot.TAU, 41))), 1)


@pytest.mark.parametrize("mode", [*ORDERS, "QUATERNION", "AXIS_ANGLE"])
@pytest.mark.parametrize("axis", np.eye(3) + 0.1)
def test_respelling_removes_flips_and_keeps_the_rotations(mode, axis):
    matrices = rot.from_rotvec(np.linspace(0.1, 15, 900)[:, None] * rot.unit(axis))
    values = to_channels(matrices, mode)
    sign, offset = respell(values, mode)
    values = sign * values + offset
    assert np.abs(np.diff(values, axis=0)).max() < 0.5
    if mode == "AXIS_ANGLE":
        assert np.allclose(rot.from_rotvec(values[:, :1] * values[:, 1:]), matrices)
    else:
        assert np.allclose(
            rot.from_quaternion(values) if mode == "QUATERNION" else rot.from_euler(values, mode), matrices
        )
