"""The sidebar panel."""

import textwrap

import bpy

from . import preview
from .connection import backend
from .operators import offer_for


def _paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str) -> None:
    column = layout.column(align=True)
    column.scale_y = 0.8
    letters = int(context.region.width / context.preferences.system.ui_scale / 6.5) - 11
    for index, line in enumerate(textwrap.wrap(text, max(letters, 12))):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)


class Sidebar(bpy.types.Panel):
    bl_idname = "MOTIONFILL_PT_sidebar"
    bl_label = "MotionFill"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "MotionFill"

    def draw(self, context: bpy.types.Context) -> None:
        obj = context.view_layer.objects.active
        if backend.request:
            self.layout.label(text="Starting the backend…" if backend.progress is None else "Filling…")
            self.layout.progress(factor=backend.progress or 0, text=f"{backend.progress or 0:.0%}")
            self.layout.operator("motionfill.cancel", icon="CANCEL")
        elif not obj or obj.type != "ARMATURE":
            _paragraph(self.layout, context, "Select a character's armature.", "INFO")
        elif preview.record(obj):
            self._draw_preview(context, obj)
        else:
            self._draw_settings(context, obj)

    def _draw_settings(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        layout, settings = self.layout, context.scene.motionfill
        button = layout.row()
        button.scale_y = 1.6
        fill = button.operator("motionfill.fill_gap", icon="ARMATURE_DATA")
        fill.candidates, fill.variety, fill.seed = settings.candidates, settings.variety, settings.seed
        _paragraph(layout, context, "Fills between the selected keys, or around the playhead.", "INFO")
        column = layout.column(align=True)
        column.prop(settings, "candidates")
        column.prop(settings, "variety", slider=True)
        column.prop(settings, "seed")
        row = layout.split(factor=0.7, align=True)
        row.prop(obj.motionfill, "floor")
        row.prop(obj.motionfill, "auto_floor", toggle=True)

    def _draw_preview(self, context: bpy.types.Context, obj: bpy.types.Object) -> None:
        layout, record, offer = self.layout, preview.record(obj), offer_for(obj)
        row = layout.row()
        row.label(text=f"Preview: frames {record['start']:g} to {record['end']:g}")
        row.operator("screen.animation_play", text="", icon="PAUSE" if context.screen.is_animation_playing else "PLAY")
        if offer and record["count"] > 1:
            index, count = record["index"], record["count"]
            row = layout.row(align=True)
            row.operator("motionfill.choose", text="", icon="TRIA_LEFT").index = (index - 1) % count
            middle = row.row()
            middle.label(text=f"  {index + 1} of {count}" + ("" if index else ", most likely"))
            row.operator("motionfill.choose", text="", icon="TRIA_RIGHT").index = (index + 1) % count
        for warning in offer.result.warnings[:3] if offer else ():
            _paragraph(layout.box(), context, warning, "ERROR")
        row = layout.row(align=True)
        row.scale_y = 1.6
        row.operator("motionfill.accept", icon="CHECKMARK")
        row.operator("motionfill.discard", icon="X")


CLASSES = (Sidebar,)
