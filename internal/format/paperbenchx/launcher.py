"""Runs a package's own host verifier on a replay that has already been made.

The verifier starts containers through two functions of its repository's
scripts/native_replay.py. They are replaced by ones that hand over what the
same commands produced in reprise's sandboxes. All other code is the package's.
"""

from __future__ import annotations

import importlib
import json
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

PACKAGE, STAGED, LOGS = (Path(argument) for argument in sys.argv[1:4])
REPLAY = STAGED / "native_replay"
RECORD = json.loads((REPLAY / "trusted_replay.json").read_text())


def replay(_task: Path, _submission: Path, destination: Path, *_rest: Any) -> Any:
    shutil.copytree(REPLAY, destination)
    return RECORD


def execute_container(command: list[str], _name: str, log: Path, *_rest: Any) -> int:
    suffix = ",dst=/probe-output"
    mounts = [word for word in command if word.endswith(suffix)]
    if not mounts or not (STAGED / "probe").is_dir():
        raise RuntimeError(f"reprise has not run this container: {command}")
    folder = mounts[0].removeprefix("type=bind,src=").removesuffix(suffix)
    shutil.copytree(STAGED / "probe", folder, dirs_exist_ok=True)
    shutil.copyfile(STAGED / "probe.log", log)
    return int((STAGED / "probe.exit").read_text())


def ignore_container_housekeeping() -> None:
    """Lets the verifier give a folder to a container's user, and remove a container."""
    os.chown = lambda *_arguments, **_options: None
    docker = Path(tempfile.mkdtemp(), "docker")
    docker.write_text('#!/bin/sh\n[ "$1" = rm ]\n')
    docker.chmod(0o755)
    os.environ["PATH"] = f"{docker.parent}:{os.environ['PATH']}"


def main() -> None:
    sys.path.insert(0, str(PACKAGE.parents[1]))
    upstream = importlib.import_module("scripts.native_replay")
    vars(upstream).update(replay=replay, execute_container=execute_container)
    ignore_container_housekeeping()
    script = str(PACKAGE / "tests/evaluate.py")
    sys.argv = [
        script,
        f"--submission={REPLAY / 'source'}",
        f"--image-id={RECORD['image_id']}",
        f"--output={LOGS}",
        *sys.argv[4:],
    ]
    runpy.run_path(script, run_name="__main__")


main()
