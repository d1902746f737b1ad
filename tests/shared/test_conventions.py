"""Skeletons laid out and named as each tool does it. A bone is NAME@PLACE, and % stands for its side."""

from dataclasses import replace

import figures
import numpy as np
import pytest

from motionfill.shared import skeleton
from motionfill.shared.mapping import map_rig

PLACES = {
    "ground": (0, 0, 0), "centre": (0, 0, 0.6), "pelvis": (0, 0, 0.98), "waist": (0, 0.01, 1.02), "s1": (0, 0, 1.08),
    "s2": (0, 0, 1.16), "s3": (0, 0, 1.25), "s4": (0, 0, 1.34), "neck": (0, 0.01, 1.5), "neck2": (0, 0.01, 1.55),
    "head": (0, 0, 1.6), "top": (0, 0, 1.8), "eye": (0.03, -0.08, 1.68), "hip": (0.09, 0, 0.92),
    "thigh": (0.095, 0, 0.71), "knee": (0.1, -0.01, 0.5), "calf": (0.1, 0, 0.3), "ankle": (0.1, 0.02, 0.08),
    "arch": (0.1, -0.01, 0.05), "foot": (0.1, -0.11, 0.02), "toe": (0.1, -0.18, 0.02), "collar": (0.03, 0, 1.44),
    "shoulder": (0.18, 0.02, 1.44), "arm": (0.29, 0.02, 1.36), "elbow": (0.4, 0.03, 1.28), "fore": (0.5, 0.01, 1.21),
    "wrist": (0.6, 0, 1.14), "finger": (0.68, 0, 1.08), "tip": (0.74, 0, 1.03), "breast": (0.08, -0.1, 1.32),
}  # fmt: skip
# The sides, then chains. One that starts with a bare name hangs from that bone. A star marks what must be found.
RIGS = {
    "Mixamo": ("Left Right", "m1:Hips@pelvis m1:Spine@s1 m1:Spine1@s2 m1:Spine2@s4 m1:Neck@neck *m1:Head@head",
        "m1:Head m1:HeadTop_End@top",
        "m1:Hips *m1:%UpLeg@hip *m1:%Leg@knee *m1:%Foot@ankle *m1:%ToeBase@foot m1:%Toe_End@toe",
        "m1:Spine2 m1:%Shoulder@collar *m1:%Arm@shoulder *m1:%ForeArm@elbow *m1:%Hand@wrist m1:%HandIndex1@finger"),
    "Unreal": ("l r", "root@ground pelvis@pelvis spine_01@waist spine_02@s1 spine_03@s2 spine_04@s3 spine_05@s4",
        "spine_05 neck_01@neck neck_02@neck2 *head@head", "root ik_foot@ground",
        "pelvis *thigh_%@hip *calf_%@knee *foot_%@ankle *ball_%@foot", "thigh_% thigh_twist_01_%@thigh",
        "spine_05 clavicle_%@collar *upperarm_%@shoulder *lowerarm_%@elbow *hand_%@wrist index_01_%@finger",
        "lowerarm_% lowerarm_twist_01_%@fore", "ik_foot ik_foot_%@ankle", "root ik_hand_gun@ground ik_hand_%@wrist"),
    "Unity": ("Left Right", "Hips@pelvis Spine@s1 Chest@s3 Neck@neck *Head@head %Eye@eye",
        "Hips *%UpperLeg@hip *%LowerLeg@knee *%Foot@ankle *%Toes@foot",
        "Chest %Shoulder@collar *%UpperArm@shoulder *%LowerArm@elbow *%Hand@wrist"),
    "VRM": ("L R", "Root@ground C_Hips@pelvis C_Spine@s1 C_Chest@s2 C_UpperChest@s4 C_Neck@neck *C_Head@head",
        "C_Hips *%_UpperLeg@hip *%_LowerLeg@knee *%_Foot@ankle *%_ToeBase@foot", "C_UpperChest Sec_%_Bust1@breast",
        "C_UpperChest %_Shoulder@collar *%_UpperArm@shoulder *%_LowerArm@elbow *%_Hand@wrist %_Index1@finger",
        "C_Head Hair%1@eye Hair%2@shoulder Hair%3@breast Hair%4@hip", "C_Hips Skirt%1@hip Skirt%2@thigh Skirt%3@knee"),
    "Auto-Rig Pro": ("l r", "root.x@pelvis spine_01.x@s1 spine_02.x@s2 spine_03.x@s4 neck.x@neck *head.x@head",
        "root.x *thigh_stretch.%@hip *leg_stretch.%@knee *foot.%@ankle *toes_01.%@foot",
        "thigh_stretch.% thigh_twist.%@hip", "leg_stretch.% leg_twist.%@calf",
        "spine_03.x shoulder.%@collar *arm_stretch.%@shoulder *forearm_stretch.%@elbow *hand.%@wrist index1.%@finger",
        "arm_stretch.% c_arm_twist_offset.%@shoulder", "forearm_stretch.% forearm_twist.%@fore"),
    "Character Creator": ("L R", "BoneRoot@ground Hip@pelvis Waist@s1 Spine01@s2 Spine02@s3 NeckTwist01@neck",
        "NeckTwist01 NeckTwist02@neck2 *Head@head FacialBone@head %_Eye@eye", "Hip Pelvis@pelvis",
        "Pelvis *%_Thigh@hip *%_Calf@knee *%_Foot@ankle *%_ToeBase@foot %_BigToe1@toe", "%_Calf %_KneeShareBone@knee",
        "%_Thigh %_ThighTwist01@hip %_ThighTwist02@thigh", "%_Calf %_CalfTwist01@knee %_CalfTwist02@calf",
        "Spine02 %_Clavicle@collar *%_Upperarm@shoulder *%_Forearm@elbow *%_Hand@wrist %_Mid1@finger %_Mid2@tip",
        "%_Forearm %_ForearmTwist01@elbow %_ForearmTwist02@fore", "Spine02 %_RibsTwist@s3 %_Breast@breast"),
    "Daz": ("l r", "hip@waist abdomenLower@s1 abdomenUpper@s2 chestLower@s3 chestUpper@s4 neckLower@neck",
        "neckLower neckUpper@neck2 *head@head %Eye@eye", "hip pelvis@waist", "chestLower %Pectoral@breast",
        "pelvis *%ThighBend@hip %ThighTwist@thigh *%Shin@knee *%Foot@ankle %Metatarsals@arch *%Toe@foot %BigToe@toe",
        "chestUpper %Collar@collar *%ShldrBend@shoulder %ShldrTwist@arm *%ForearmBend@elbow %ForearmTwist@fore",
        "%ForearmTwist *%Hand@wrist %Carpal1@finger %Index1@tip"),
    "MMD": ("左 右", "全ての親@ground センター@centre グルーブ@centre 腰@pelvis 上半身@s1 上半身2@s3 首@neck *頭@head",
        "頭 %目@eye", "腰 下半身@s1", "下半身 腰キャンセル%@hip *%足@hip *%ひざ@knee *%足首@ankle %つま先@toe",
        "全ての親 %足IK親@ground %足IK@ankle %つま先IK@toe",
        "上半身2 %肩P@collar %肩@collar *%腕@shoulder %腕捩@arm *%ひじ@elbow %手捩@fore *%手首@wrist %中指1@finger",
        "%手首 %人指1@finger", "%手首 %親指1@finger"),
    "Biped": ("L R", "Bip01@pelvis Pelvis@pelvis Spine@s1 Spine1@s2 Spine2@s4 Neck@neck *Head@head HeadNub@top",
        "Spine *%_Thigh@hip *%_Calf@knee *%_Foot@ankle *%_Toe0@foot %_Toe0Nub@toe", "Bip01 Footsteps@ground",
        "Neck %_Clavicle@collar *%_UpperArm@shoulder *%_Forearm@elbow *%_Hand@wrist %_Finger0@finger"),
    "SMPL": ("L R", "Pelvis@pelvis Spine1@s1 Spine2@s3 Spine3@s4 Neck@neck *Head@head",
        "Pelvis *%_Hip@hip *%_Knee@knee *%_Ankle@ankle *%_Foot@foot",
        "Spine3 %_Collar@collar *%_Shoulder@shoulder *%_Elbow@elbow *%_Wrist@wrist %_Hand@finger"),
    "CMU BVH": ("Left Right", "Hips@pelvis LowerBack@pelvis Spine@s2 Spine1@s4 Neck@s4 Neck1@neck *Head@head",
        "Hips %HipJoint@pelvis *%UpLeg@hip *%Leg@knee *%Foot@ankle *%ToeBase@foot",
        "Spine1 %Shoulder@s4 *%Arm@shoulder *%ForeArm@elbow *%Hand@wrist %FingerBase@wrist %HandIndex1@finger"),
    "Xsens BVH": ("Left Right", "Hips@pelvis Chest@s1 Chest2@s2 Chest3@s3 Chest4@s4 Neck@neck *Head@head",
        "Hips *%Hip@hip *%Knee@knee *%Ankle@ankle *%Toe@foot",
        "Chest4 %Collar@collar *%Shoulder@shoulder *%Elbow@elbow *%Wrist@wrist"),
    "sides swapped": ("Right Left", "Hips@pelvis Spine@s1 Chest@s3 Neck@neck *Head@head",
        "Hips *%Thigh@hip *%Shin@knee *%Foot@ankle *%Toes@foot", "Chest *%Arm@shoulder *%Forearm@elbow *%Hand@wrist"),
}  # fmt: skip


@pytest.mark.parametrize("name", RIGS)
def test_each_tools_skeleton_maps(name):
    (sides, *chains), made, wanted = RIGS[name], {}, {}
    for chain in chains:
        for side, prefix, x in zip(sides.split(), ("l_", "r_"), (1, -1), strict=True):
            parent = None
            for bone, _, place in (link.partition("@") for link in chain.replace("%", side).split()):
                if bone[0] == "*":
                    bone = wanted[place if place == "head" else prefix + place] = bone[1:]
                if place:
                    made[bone] = (parent, *[np.multiply(PLACES[place], (x, 1, 1))] * 2)
                parent = bone
    found = map_rig(replace(figures.rig(made), names=tuple(made))).bones
    assert {joint: list(made)[found[skeleton.JOINTS.index(joint)]] for joint in wanted} == wanted
