"""Runs the reprise program."""

from __future__ import annotations

import collections
import functools
import importlib.metadata
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Union

StrPath = Union[str, "os.PathLike[str]"]
# True gives a bare flag, a list repeats the flag, and None leaves it out.
Option = Union[StrPath, bool, int, float, Sequence[StrPath], None]

# With these exit codes the program has done its work and printed its JSON: 1 is a verdict, and 3 a trial without a score.
_FINISHED = (0, 1, 3)
_ERROR_LINES = 40


class RepriseError(Exception):
    """The program refused its input or failed. The message is the end of what it printed."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@functools.cache
def program() -> Path:
    """Returns the path of the reprise program that was installed with this module."""
    for file in importlib.metadata.files("reprise-eval") or []:
        if file.parts[-2:] == ("bin", "reprise"):
            return Path(str(file.locate())).resolve()
    raise RepriseError(
        "reprise-eval was installed without its program; install it again"
    )


def flags(options: Mapping[str, Option]) -> list[str]:
    """Returns the command line's flags for keyword arguments: max_usd=5 is --max-usd=5."""
    result = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if isinstance(value, bool):
            result.append(f"{flag}={str(value).lower()}")
        elif isinstance(value, float) and value.is_integer():
            result.append(f"{flag}={int(value)}")  # 2e6 is a count too.
        elif isinstance(value, (str, int, float, os.PathLike)):
            result.append(f"{flag}={_text(value)}")
        else:
            result.extend(f"{flag}={_text(item)}" for item in value)
    return result


def _text(value: StrPath | float) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def call(
    command: Sequence[str],
    arguments: Sequence[StrPath],
    options: Mapping[str, Option],
    *,
    quiet: bool,
    env: Mapping[str, str] | None = None,
) -> Any:
    """Runs a command with --json, and returns what it printed, decoded."""
    words = [str(program()), *command, "--json", *flags(options), "--"]
    words.extend(os.fspath(argument) for argument in arguments)
    last_lines: collections.deque[str] = collections.deque(maxlen=_ERROR_LINES)

    def show(progress: IO[str]) -> None:
        # Through sys.stderr, since a notebook does not show what a child process prints.
        for line in progress:
            last_lines.append(line)
            if not quiet:
                sys.stderr.write(line)

    with tempfile.TemporaryFile() as output:
        # In a session of its own, so that Ctrl-C reaches it once, from here. A second signal would kill it at once.
        with subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            assert process.stderr is not None
            try:
                show(process.stderr)
            except BaseException:
                process.send_signal(
                    signal.SIGINT
                )  # It stops in good order, and can be resumed.
                show(process.stderr)
                raise
        if process.returncode not in _FINISHED:
            raise RepriseError("".join(last_lines).strip(), process.returncode)
        output.seek(0)
        return json.load(output)
