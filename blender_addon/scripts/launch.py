"""Started by `motionfill.blender`: install the extension, then run one script of this folder. Not part of the zip."""

import importlib
import json
import os
import sys
from pathlib import Path

import bpy

if __name__ == "__main__":
    archive, script, arguments, answer = sys.argv[1:]
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    result = importlib.import_module(script).main(**json.loads(arguments))
    Path(answer).write_text(json.dumps(result), "utf-8")
    os._exit(0)  # bpy can hang in its own exit code, once Rigify has run
