"""Builds the wheel's copy of the reprise program. It needs Go, and the rest of the repository.

GOOS and GOARCH choose the platform, as for any Go build. REPRISE_VERSION, such as v1.2.3, is the release's version.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

REPOSITORY = Path(__file__).resolve().parent.parent
RELEASE = os.environ.get("REPRISE_VERSION", "")

# The program is static, so one Linux wheel serves every C library.
PLATFORM_TAGS = {
    ("linux", "amd64"): "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
}


def go(*arguments: str) -> str:
    if shutil.which("go") is None:
        raise RuntimeError(
            "building reprise from source needs Go; install Go, or install a wheel from a release"
        )
    return subprocess.check_output(
        ["go", *arguments],
        cwd=REPOSITORY,
        env={**os.environ, "CGO_ENABLED": "0"},
        text=True,
    )


class VersionHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = RELEASE.removeprefix("v") or "0.0.0.dev0"


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        system, processor = go("env", "GOOS", "GOARCH").split()
        if (system, processor) not in PLATFORM_TAGS:
            raise RuntimeError(f"reprise does not run on {system}/{processor}")

        self.scratch = tempfile.TemporaryDirectory()
        program = Path(self.scratch.name, "reprise")
        flags = (
            f"-s -w -X github.com/reprise-eval/reprise/internal/cli.release={RELEASE}"
        )
        go("build", "-trimpath", "-ldflags", flags, "-o", str(program), "./cmd/reprise")

        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + PLATFORM_TAGS[system, processor]
        build_data["shared_scripts"][str(program)] = "reprise"
        for name in ("LICENSE", "THIRD_PARTY_NOTICES.txt"):
            build_data["extra_metadata"][str(REPOSITORY / name)] = name

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        self.scratch.cleanup()
