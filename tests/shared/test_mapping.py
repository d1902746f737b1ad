import figures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.errors import MotionFillError
from motionfill.shared.mapping import MISSING, map_rig


@given(
    spine=st.integers(1, 7),
    missing=st.sets(st.sampled_from(["foot", "neck", "collar", "root"])),
    droop=st.floats(0, 75),
    legs=st.floats(0.7, 1.25),
    twist=st.booleans(),
    extras=st.booleans(),
    turn=st.tuples(st.sampled_from([0, np.pi / 2, -np.pi / 2]), st.just(0), st.floats(-3.2, 3.2)),
    unit=st.sampled_from([0.01, 1, 100]),
)
def test_nameless_humanoids_map(turn, unit, **shape):
    made, facing = figures.bones(**shape), rot.from_euler(np.array(turn), "ZYX")
    mapping = map_rig(figures.rig(made, facing * unit))
    found = [None if bone == MISSING else list(made)[bone] for bone in mapping.bones]
    for joint, name in enumerate(skeleton.JOINTS):
        if joint not in skeleton.SPINE:
            assert found[joint] == (name if name in made else None)
    assert found[skeleton.CHEST] == f"spine{shape['spine']}"
    assert np.allclose(mapping.facing, facing, atol=0.15)


def test_a_quadruped_and_a_chain_are_not_humanoids():
    dog = {
        "hips": (None, np.array([0, 0.4, 0.6]), np.zeros(3)),
        "chest": ("hips", np.array([0, -0.4, 0.6]), np.zeros(3)),
    }
    for parent in ("hips", "chest"):
        for x in (0.1, -0.1):
            above = parent
            for drop in (0.05, 0.3, 0.55):
                dog[f"{parent}{x}{drop}"] = (above, dog[parent][1] + (x, 0, -drop), np.zeros(3))
                above = f"{parent}{x}{drop}"
    chain = {str(i): (str(i - 1) if i else None, np.array([0, 0, i]), np.zeros(3)) for i in range(30)}
    for made in (dog, chain):
        with pytest.raises(MotionFillError, match="not a humanoid"):
            map_rig(figures.rig(made))


def test_a_face_rig_hair_and_ik_targets_do_not_mislead():
    made = figures.bones()
    head = made["head"][1]
    made["face"] = ("head", head, head + 0.1)
    for x in (0.06, -0.06):
        made |= {f"lip{x}{i}": ("face", head + np.array([x, -0.1, 0.02 * i]), head) for i in range(2)}
        made[f"ik{x}"] = ("root", np.array([x, 0, 0.08]), np.zeros(3))
        for i in range(6):
            made[f"hair{x}{i}"] = (
                f"hair{x}{i - 1}" if i else "head",
                head + np.array([x * (i + 1), 0.1, -0.2 * i]),
                head,
            )
    assert [list(made)[bone] for bone in map_rig(figures.rig(made)).bones] == list(skeleton.JOINTS)
