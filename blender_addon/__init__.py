"""MotionFill's Blender extension."""

import bpy

from . import connection, operators, panel, settings

_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    (*settings.CLASSES, *operators.CLASSES, *panel.CLASSES)
)


def register() -> None:
    _register_classes()
    bpy.types.Scene.motionfill = bpy.props.PointerProperty(type=settings.SceneSettings)
    bpy.types.Object.motionfill = bpy.props.PointerProperty(type=settings.CharacterSettings)


def unregister() -> None:
    connection.backend.stop()
    del bpy.types.Scene.motionfill, bpy.types.Object.motionfill
    _unregister_classes()
