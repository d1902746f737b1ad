"""What the animator can set: in the preferences, for the scene, and for each character."""

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty

from .shared.jobs import MAX_CANDIDATES, MAX_SEED, MAX_VARIETY

CANDIDATES = {
    "name": "Candidates",
    "description": "How many motions to offer. The first is the most likely, and the rest are random draws",
    "default": 8,
    "min": 1,
    "max": MAX_CANDIDATES,
}
VARIETY = {
    "name": "Variety",
    "description": "Draw this many extra motions for each candidate, and offer the most different. 0 is plain sampling",
    "default": 1.0,
    "min": 0,
    "max": MAX_VARIETY,
}
SEED = {"name": "Seed", "description": "Another seed gives other random draws", "min": 0, "max": MAX_SEED}


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    backend_path: StringProperty(
        name="Backend", description="The motionfill program. Leave empty to look for it on PATH", subtype="FILE_PATH"
    )

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.prop(self, "backend_path")


class SceneSettings(bpy.types.PropertyGroup):
    candidates: IntProperty(**CANDIDATES, options=set())
    variety: FloatProperty(**VARIETY, options=set())
    seed: IntProperty(**SEED, options=set())


def _floor_edited(self: "CharacterSettings", context: bpy.types.Context) -> None:
    self.auto_floor = False


class CharacterSettings(bpy.types.PropertyGroup):
    auto_floor: BoolProperty(
        name="Auto", description="Find the floor from where the feet rest in the action", default=True, options=set()
    )
    floor: FloatProperty(
        name="Floor", description="World height of the floor", subtype="DISTANCE", update=_floor_edited, options=set()
    )

    def show_found_floor(self, height: float) -> None:
        if self.auto_floor:
            self.floor = height
            self.auto_floor = True


CLASSES = (Preferences, SceneSettings, CharacterSettings)
