"""Install Backend and Remove Backend, and the preferences that show them."""

import atexit
import re
import shutil
import sys
import time
from pathlib import Path

import bpy
from bpy.props import StringProperty

from . import links, provision
from .connection import backend
from .picker import paragraph
from .processes import Child
from .running import redraw, reporting
from .shared.errors import MotionFillError


def _wheel() -> Path | None:
    return next(Path(__file__).with_name("backend").glob("motionfill-*.whl"), None)


class Installation:
    def __init__(self) -> None:
        self.child: Child | None = None
        self.share, self.text, self.fault = 0.0, "", ""

    def start(self) -> None:
        backend.check_free()
        if self.child:
            raise MotionFillError("The backend is being installed already. Wait for it, or click Cancel.")
        if not bpy.app.online_access:
            raise MotionFillError(
                "Installing downloads PyTorch. Allow Online Access in Edit > Preferences > System > Network."
            )
        if not (wheel := _wheel()):
            raise MotionFillError(
                "This copy of the add-on carries no backend. Install it from a zip of build_addon.py."
            )
        backend.stop()
        self.share, self.text, self.fault = 0.0, "Starting", ""
        self.child = Child([sys.executable, "-I", provision.__file__, str(links.own_folder()), str(wheel)])

    def poll(self) -> bool:
        """Whether it is still at work."""
        if not self.child:
            return False
        status, output = self.child.process.poll(), self.child.output()
        if stages := list(re.finditer(r"^stage ([\d.]+) (.*?)\r?$", output, re.MULTILINE)):
            output = output[stages[-1].end() :]
            begun, ended = (output.count(word) for word in ("Downloading ", "Downloaded "))
            self.share = float(stages[-1][1]) + 0.55 * ended / (begun + 1)
            self.text = stages[-1][2] + f" ({ended} of {begun} large files)" * bool(begun)
        if status:
            cause = " ".join(" ".join(output.splitlines()[-3:]).split())[-300:]
            self.fault = f"{self.text} failed: {cause.rstrip('.')}. Check the connection and the disk, then try again."
        if status is not None:
            self.stop()
        return status is None

    def stop(self) -> None:
        if self.child:
            self.child.end(2)
        self.child = None


installation = Installation()
atexit.register(installation.stop)


def _tick() -> float | None:
    working = installation.poll()
    redraw(bpy.context)
    return 0.3 if working else None


class Install(bpy.types.Operator):
    """Download PyTorch, and set the backend up in its own folder. It takes 1 GB, or 6 GB with an NVIDIA GPU"""

    bl_idname = "motionfill.install_backend"
    bl_label = "Install Backend"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        installation.start()
        try:
            while installation.poll():
                time.sleep(0.2)
        finally:
            installation.stop()
        if installation.fault:
            raise MotionFillError(installation.fault)
        return {"FINISHED"} if links.own_program() else {"CANCELLED"}

    @reporting
    def _begin(self, context: bpy.types.Context) -> set[str]:
        installation.start()
        bpy.app.timers.register(_tick, persistent=True)
        return {"FINISHED"}

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return self._begin(context)


class Remove(bpy.types.Operator):
    """Stop any installing, and delete the backend that Install Backend made"""

    bl_idname = "motionfill.remove_backend"
    bl_label = "Remove Backend"

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        backend.check_free()
        installation.stop()
        backend.stop()
        installation.fault = ""
        if links.own_folder().exists():
            (links.own_folder() / provision.UNFINISHED).touch()
            shutil.rmtree(links.own_folder())
        return {"FINISHED"}


def _outdated() -> bool:
    wheel = _wheel()
    packages = "Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"
    return bool(wheel) and not any(
        links.own_folder().glob(f"{packages}/motionfill-{str(wheel and wheel.name).split('-')[1]}.*")
    )


def needed() -> bool:
    """Whether the animator must see the button before anything else."""
    chosen = links.preferences()
    if installation.child or chosen.server or chosen.backend_path:
        return bool(installation.child)
    return _outdated() if links.own_program() else not shutil.which("motionfill")


def draw(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    row, installed = layout.row(align=True), bool(links.own_program())
    if installation.child:
        row.progress(factor=installation.share, text=installation.text)
        row.operator(Remove.bl_idname, text="", icon="CANCEL")
        return
    row.scale_y, label = 1.4, ("Update" if _outdated() else "Reinstall") if installed else "Install"
    row.operator(Install.bl_idname, text=f"{label} Backend", icon="IMPORT")
    if links.own_folder().exists():
        row.operator(Remove.bl_idname, text="", icon="TRASH")
    if installation.fault:
        paragraph(layout.box(), context, installation.fault, "ERROR")
    elif not installed and not bpy.app.online_access:
        paragraph(layout, context, "This needs Allow Online Access, in Edit > Preferences > System > Network.", "INFO")


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    backend_path: StringProperty(
        name="Backend", description="A motionfill program to use in place of the installed one", subtype="FILE_PATH"
    )
    model_path: StringProperty(
        name="Model",
        description="A model from motionfill train, in place of the shipped diffusion model",
        subtype="FILE_PATH",
    )
    encoder_path: StringProperty(
        name="Sentence Encoder",
        description="A folder that holds all-MiniLM-L6-v2. Leave empty to fetch it once, when online access is allowed",
        subtype="DIR_PATH",
    )
    server: StringProperty(name="Server", description="HOST:PORT of a shared backend. Leave empty to run your own")
    key_path: StringProperty(name="Key", description="Your .key_secret file for that server", subtype="FILE_PATH")

    def draw(self, context: bpy.types.Context) -> None:
        draw(self.layout, context)
        own = self.layout.column()
        own.active = not self.server
        for name in ("backend_path", "model_path", "encoder_path"):
            own.prop(self, name)
        self.layout.prop(self, "server")
        self.layout.prop(self, "key_path")


CLASSES = (Preferences, Install, Remove)
