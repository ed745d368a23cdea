"""The folders that reprise and Harbor run, as an Inspect task with its standard agent."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState
from inspect_ai.tool import bash
from inspect_ai.util import sandbox


@scorer(metrics=[mean()])
def verifier() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        result = await sandbox().exec(["bash", "-c", state.metadata["test"]])
        return Score(value=float(result.success))

    return score


@task
def folders(path: str) -> Task:
    samples = [
        Sample(
            id=folder.name,
            input=(folder / "instruction.md").read_text(),
            metadata={"test": (folder / "tests/test.sh").read_text()},
        )
        for folder in sorted(Path(path).iterdir())
    ]
    return Task(
        dataset=samples,
        solver=react(tools=[bash()]),
        scorer=verifier(),
        sandbox=("docker", "compose.yaml"),
    )
