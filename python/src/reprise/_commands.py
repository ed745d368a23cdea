"""The program's commands as functions.

Each further keyword argument is a flag of the command: attempts=3, judge=["a/x", "b/y"], code_dev=True.
A trial that a fault left without a score raises nothing: see Job.complete. Bad input raises RepriseError.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _agent
from ._agent import Agent
from ._job import Job
from ._program import Option, StrPath, call


def run(
    tasks: StrPath | Sequence[StrPath],
    *,
    agent: str | Agent,
    model: str | None = None,
    out: StrPath | None = None,
    quiet: bool = False,
    **options: Option,
) -> Job:
    """Has an agent attempt tasks, and grades its work. The agent is a value of --agent, or a function of a Session."""
    name = agent if isinstance(agent, str) else _agent.name_of(agent)
    function = None if isinstance(agent, str) else agent
    options.update(agent=name, model=model, out=out)
    return _job_of("run", _listed(tasks), options, quiet, function)


def grade(
    task: StrPath,
    submission: StrPath,
    *,
    out: StrPath | None = None,
    quiet: bool = False,
    **options: Option,
) -> Job:
    """Replays and grades a finished folder or archive, which is never changed."""
    return _job_of("grade", [task, submission], {**options, "out": out}, quiet)


def resume(
    job: Job | StrPath,
    *,
    agent: Agent | None = None,
    quiet: bool = False,
    **options: Option,
) -> Job:
    """Finishes the trials that are pending or unscored. A job whose agent is a function needs that function again."""
    name = None if agent is None else _agent.name_of(agent)
    return _job_of("resume", [_path(job)], {**options, "agent": name}, quiet, agent)


def regrade(job: Job | StrPath, *, quiet: bool = False, **options: Option) -> Job:
    """Grades frozen evidence again, and keeps the earlier grades."""
    return _job_of("regrade", [_path(job)], options, quiet)


def open_job(path: StrPath, **options: Option) -> Job:
    """Reads a job's results, and changes nothing. The options are those of `reprise report`, such as by="agent,tier"."""
    return _job_of("report", [path], options, quiet=True)


def list_tasks(
    tasks: StrPath | Sequence[StrPath], **options: Option
) -> list[dict[str, Any]]:
    """Describes tasks, with what would keep each from running. It needs no sandbox or model."""
    return list(call(["task", "list"], _listed(tasks), options, quiet=True))


def _job_of(
    command: str,
    arguments: Sequence[StrPath],
    options: Mapping[str, Option],
    quiet: bool,
    agent: Agent | None = None,
) -> Job:
    with contextlib.ExitStack() as stack:
        env = None if agent is None else stack.enter_context(_agent.serving(agent))
        document = call([command], arguments, options, quiet=quiet, env=env)
    return Job(json=document, path=Path(document["job"]).absolute())


def _listed(tasks: StrPath | Sequence[StrPath]) -> Sequence[StrPath]:
    return [tasks] if isinstance(tasks, (str, os.PathLike)) else tasks


def _path(job: Job | StrPath) -> StrPath:
    return job.path if isinstance(job, Job) else job
