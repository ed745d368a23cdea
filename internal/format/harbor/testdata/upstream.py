"""Asks the real Harbor what it makes of task files, and of a job folder."""

# Harbor is installed only where the full tests run.
# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from harbor.models.job.config import JobConfig
from harbor.models.job.result import JobResult
from harbor.models.task.config import TaskConfig, VerifierEnvironmentMode
from harbor.models.task.paths import TaskPaths
from harbor.models.task.verifier_mode import resolve_verifier_environment_definition
from harbor.models.trajectories import Trajectory
from harbor.models.trial.config import (
    AgentConfig,
    EnvironmentConfig,
    TrialConfig,
    VerifierConfig,
)
from harbor.models.trial.result import TrialResult
from harbor.trial import network_policy


def policy(p: Any) -> str:
    return " ".join([p.network_mode.value, *p.allowed_hosts])


def environment(e: Any) -> list[Any]:
    health = e.healthcheck
    return [
        e.docker_image or "", e.workdir or "", e.cpus or 0, e.memory_mb or 0, e.gpus or 0, e.build_timeout_sec, len(e.env),
        health and [health.command, health.interval_sec, health.timeout_sec, health.start_period_sec, health.retries],
    ]  # fmt: skip


def first(*values: Any) -> Any:
    return next(v for v in values if v is not None)


def step(config: Any, paths: Any, s: Any) -> list[Any]:
    own = s or config
    definition = resolve_verifier_environment_definition(config, paths, s)
    apart = definition and definition.config
    plan = network_policy.resolve_trial_network_plan(
        config,
        AgentConfig(),
        EnvironmentConfig(),
        VerifierConfig(),
        s,
        verifier_mode=VerifierEnvironmentMode("separate" if apart else "shared"),
        env_config=apart,
    )
    return [
        s.name if s else "",
        str(first(own.agent.user, config.agent.user, "")),
        first(own.agent.timeout_sec, config.agent.timeout_sec, 0),
        policy(plan.agent_phase),
        str(first(own.verifier.user, config.verifier.user, "")),
        own.verifier.timeout_sec,
        policy(plan.verifier_phase),
        len(config.verifier.collect) + (len(s.verifier.collect) if s else 0),
        apart and environment(apart),
    ]


def describe(file: Path) -> list[Any] | None:
    try:
        config = TaskConfig.model_validate_toml(file.read_text())
    except ValueError:
        return None
    name = config.task.name if config.task else file.parent.name
    return [
        name,
        environment(config.environment),
        [step(config, TaskPaths(file.parent), s) for s in config.steps or [None]],
    ]


def validate(job: Path) -> int:
    JobConfig.model_validate_json((job / "config.json").read_text())
    JobResult.model_validate_json((job / "result.json").read_text())
    for file in job.glob("*/result.json"):
        TrialResult.model_validate_json(file.read_text())
        TrialConfig.model_validate_json((file.parent / "config.json").read_text())
    return len(
        [
            Trajectory.model_validate_json(file.read_text())
            for file in job.glob("**/agent/trajectory.json")
        ]
    )


if sys.argv[1] == "describe":
    print(
        json.dumps(
            {
                str(file.parent): describe(file)
                for file in Path(sys.argv[2]).glob("**/task.toml")
            }
        )
    )
else:
    print(validate(Path(sys.argv[2])), "trajectories are valid")
