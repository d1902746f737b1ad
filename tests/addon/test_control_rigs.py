import bpy
import control_rigs
import figures
import numpy as np
import pytest
import staging
from staging import fcurves, fill, points, snapshot

from motionfill.shared import skeleton

ops = bpy.ops.motionfill
ENDS = [skeleton.PELVIS, skeleton.HEAD, *skeleton.ANKLES, *skeleton.WRISTS]
FRAMES, TOES = range(10, 56), ["DEF-toe.L", "DEF-toe.R"]


def keyed_bones(obj):
    return {found.data_path.split('"')[1] for found in fcurves(obj)}


def assert_reached(addon, obj, middles=0.02):
    apart, degrees, _ = control_rigs.misses(addon, obj)
    assert apart[ENDS].max() < 0.01 and degrees[ENDS].max() < 3
    assert apart[skeleton.KNEES + skeleton.ELBOWS].max() < middles
    assert not addon.showing.unreached(addon.showing.offer_for(obj))


@pytest.mark.parametrize("options", [{}, {"fk": True}, {"poles": True, "by_root": True}], ids=str)
def test_rigify_walks_on_the_controls_that_the_animator_keys(addon, rigify, options):
    obj = control_rigs.rigify(rigify, **options)
    names = [bone.name for bone in obj.data.bones if bone.use_deform]
    keys, counts = points(obj, [10, 55], names), (len(bpy.data.objects), len(obj.animation_data.drivers))
    fill()
    # Rigify's own solver shortens a bent IK limb, which draws the knee in.
    assert_reached(addon, obj, 0.02 if options.get("fk") else 0.05)
    shown = points(obj, FRAMES, TOES)
    ops.accept()
    assert np.abs(points(obj, [10, 55], names) - keys).max() < 2e-4
    assert np.linalg.norm(points(obj, FRAMES, TOES) - shown, axis=-1)[:, :, 0].max() < 0.005
    figures.assert_walks(shown[:, :, 0])
    keyed = keyed_bones(obj)
    assert not any(name[:4] in ("DEF-", "MCH-", "ORG-", "VIS_") for name in keyed)
    assert not keyed & set(control_rigs.IK if options.get("fk") else control_rigs.FK)
    assert counts == (len(bpy.data.objects), len(obj.animation_data.drivers))
    root = points(obj, [10, 32, 55], ["root"])[:, 0, 0, 1]
    assert (-1.1 < root[1] < -0.2) if options.get("by_root") else not root.any()


def test_a_keyed_ik_fk_switch_is_respected(addon, rigify):
    obj = control_rigs.rigify(rigify)
    for frame, value in ((10, 0.0), (55, 1.0)):
        bpy.context.scene.frame_set(frame)
        for name in control_rigs.SWITCHES[2:]:
            obj.pose.bones[name]["IK_FK"] = value
            obj.pose.bones[name].keyframe_insert('["IK_FK"]', frame=frame)
        for name in control_rigs.FK[6:]:
            staging.key_bone(obj.pose.bones[name], frame)
    switches = {address: keys for address, keys in snapshot(obj).items() if "IK_FK" in address[0]}
    fill()
    assert control_rigs.misses(addon, obj)[0][ENDS].max() < 0.02
    ops.accept()
    assert switches.items() <= snapshot(obj).items()


def test_a_hand_made_ik_rig_is_told_by_effect_and_planted_feet_are_flat(addon):
    obj = control_rigs.hand_made()
    fill()
    assert_reached(addon, obj)
    ops.accept()
    assert {"l_a", "l_b"} <= keyed_bones(obj) and not {"l_hip", "l_knee", "l_ankle"} & keyed_bones(obj)
    figures.assert_walks(staging.balls(obj, FRAMES))
    for name in ("l_a", "r_a"):
        values = [[staging.curve(obj, name, "location", axis).evaluate(at) for axis in range(3)] for at in FRAMES]
        assert (np.abs(np.diff(values, axis=0)).max(1) < 1e-6).sum() >= 4


def test_locks_are_respected_and_what_cannot_be_reached_is_said(addon):
    obj = staging.character(mode="XYZ")
    obj.pose.bones["l_knee"].lock_rotation = obj.pose.bones["l_hip"].lock_rotation = (True, True, True)
    obj.pose.bones["r_elbow"].lock_rotation[1] = True
    before = snapshot(obj)
    fill()
    assert "cannot bring 'l_" in addon.showing.unreached(addon.showing.offer_for(obj))[0]
    ops.accept()
    changed = {address for address, keys in snapshot(obj).items() if keys != before[address]}
    assert not any("l_knee" in address[0] for address in changed)
    assert {axis for path, axis in changed - {"properties"} if "r_elbow" in path} == {0, 2}


def test_a_library_override_fills(addon, tmp_path):
    control_rigs.hand_made()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Hero"]
    bpy.context.collection.objects.link(linked.objects[0])
    obj = linked.objects[0].override_hierarchy_create(bpy.context.scene, bpy.context.view_layer, do_fully_editable=True)
    bpy.context.view_layer.update()
    bpy.context.view_layer.objects.active = obj
    with pytest.raises(RuntimeError, match="Make it local"):
        fill()
    obj.animation_data.action = obj.animation_data.action.copy()
    staging.fill_and_accept()
    figures.assert_walks(staging.balls(obj, FRAMES))


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file is from a later Blender")
def test_the_hand_keyed_backflip_fills_and_keeps_its_keys(addon, reference_data):
    bpy.ops.wm.open_mainfile(filepath=str(reference_data / "rigs" / "control_rig_m2m_backflip_override.blend"))
    obj = bpy.context.view_layer.objects.active = next(
        obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj.animation_data
    )
    keys = [(c.data_path, c.array_index, *key.co) for c in fcurves(obj) for key in c.keyframe_points]
    staging.fill_and_accept(0, 1000)
    assert sum(len(found.keyframe_points) for found in fcurves(obj)) > len(keys)
    for path, axis, frame, value in keys:
        found = fcurves(obj).find(path, index=axis).evaluate(frame)
        assert (abs(found) if "quaternion" in path else found) == pytest.approx(
            abs(value) if "quaternion" in path else value, abs=1e-5
        )
