"""Build the backend's private environment. Run as a script, by Blender's Python: FOLDER WHEEL.

Each stage is announced as `stage SHARE TEXT`. It stops, with whatever it started, when its standard input closes.
"""

import os
import shutil
import subprocess
import sys
import threading
import venv
from pathlib import Path

UNFINISHED = "unfinished"  # a file that is in the folder until all has worked
_running: list[subprocess.Popen] = []


def programs(folder: Path) -> Path:
    return folder / ("Scripts" if os.name == "nt" else "bin")


def _watch() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    for process in _running:
        process.kill()
    os._exit(1)


def _works(share: float, text: str, *command: str | Path, **variables: str) -> bool:
    print(f"stage {share} {text}", flush=True)
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    _running.append(
        subprocess.Popen(command, stdin=subprocess.DEVNULL, env=variables | dict(os.environ), creationflags=flags)
    )
    return not _running[-1].wait()


def provision(folder: Path, wheel: Path) -> bool:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    (folder / UNFINISHED).touch()
    venv.create(folder, symlinks=os.name != "nt")
    python = programs(folder) / "python"
    pip = next(wheel.parent.glob("pip-*.whl")) / "pip"  # it runs from its wheel; some Pythons lack ensurepip
    install = python, "-m", "uv", "pip", "install", "--compile-bytecode", "--python", folder, wheel
    if not (
        _works(0.05, "Fetching the installer", python, pip, "install", "--disable-pip-version-check", "uv")
        # uv looks at the GPU's driver to choose torch. Behind a studio's mirror, only the usual build can be had.
        and (
            _works(0.15, "Fetching PyTorch for this machine", *install, UV_TORCH_BACKEND="auto")
            or _works(0.3, "Fetching the usual PyTorch", *install)
        )
        and _works(0.9, "Testing", python, "-m", "motionfill", "doctor")
    ):
        return False
    (folder / UNFINISHED).unlink()
    return True


if __name__ == "__main__":
    threading.Thread(target=_watch, daemon=True).start()
    os._exit(not provision(*map(Path, sys.argv[1:])))
