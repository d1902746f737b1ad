import atexit
import importlib
import os
import shutil
import tempfile

import pytest

# Before bpy is first imported, so that the user's own Blender settings are never touched.
os.environ["BLENDER_USER_RESOURCES"] = tempfile.mkdtemp(prefix="motionfill-tëst-")
atexit.register(shutil.rmtree, os.environ["BLENDER_USER_RESOURCES"], ignore_errors=True)


@pytest.fixture(scope="session")
def addon(addon_zip):
    import bpy

    bpy.ops.extensions.package_install_files(filepath=str(addon_zip), repo="user_default", enable_on_install=True)
    module = importlib.import_module("bl_ext.user_default.motionfill")
    yield module
    module.connection.backend.stop()


@pytest.fixture(autouse=True)
def empty_scene(addon):
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
