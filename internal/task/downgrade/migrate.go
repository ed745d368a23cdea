package downgrade

import (
	"regexp"
	"sync"
)

// The first release recorded sentences without kinds. These are its wordings, which are fixed for good:
// the table serves only to read its records, and a sentence that is reworded today needs no change here.
// The first pattern that matches decides.
var firstReleaseWordings = []struct {
	kind    Kind
	pattern string
}{
	{FewerGPUs, `The (task|verifier) was given \d+ GPUs`},
	{EnvironmentReplaced, `The task's own environment was replaced`},
	{ReplayTimeout, `The replay's time limit is`},
	{DollarBudget, `The task's dollar budget`},
	{GPUsHeldThroughout, `The GPUs were held`},
	{MemoryLimit, `The memory limit of|The cluster set a memory limit`},
	{CPULimit, `The CPU limit of|The cluster set a cpu limit|The container was given`},
	{ProcessLimit, `The limit of \d+ processes`},
	{SharedMemory, `Shared memory was`},
	{TempInMemory, `Files (in the sandbox's /tmp|outside the mounts) count as memory`},
	{NoExec, `Programs .* mounted noexec`},
	{Isolation, `System files that only root|Commands ran as the host's root|Commands could use the user's kernel keyrings`},
	{MemoryLimit, `The container engine warned: (?is:.*memory)`},
	{CPULimit, `The container engine warned: (?is:.*cpu)`},
	{ProcessLimit, `The container engine warned: (?is:.*pids)`},
	{EngineWarning, `The container engine warned`},
	{MemoryKill, `A memory kill ended`},
	{Restarted, `The attempt went on from a checkpoint`},
	{SubmissionRejected, `The submission was rejected`},
	{ProcessesKept, `The agent's processes were left running|Servers that the agent started`},
	{ReplayRepaired, `The replay failed as submitted`},
	{ReplayUnobserved, `The \w+ sandbox cannot watch`},
	{ExperimentLimit, `The experiments stopped`},
	{NotPerturbed, `The inputs were not perturbed`},
	{Unaudited, `The auditor gave no usable reply`},
	{LeavesLeftOut, `The rubric's leaves that need a model`},
	{UnofficialScore, `Graded by reprise's replay and judge`},
	{RulesNotApplied, `These parts of the package's grading`},
	{ReferencesUnseen, `The judge was not shown these private references`},
	{StaleReward, `The task has changed, but verifiers`},
	{MeanOfRewards, `The verifier gave several rewards`},
	{NotReplayed, `reproduce\.sh was not run before grading`},
	{ResourcesProvided, `acquiring data and models carried no weight`},
	{ImportDisagrees, `the file states the score|the record's verdict is`},
	{ImportIncomplete, `Step .* has no reward|Its trajectory was not imported`},
	{FilesLeftOut, `Paths of about|.* (was|were) left out of the |.* could not be collected: `},
}

// Compiled on first use, since every sandbox's first process pays for what is done at start-up.
var firstReleasePatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, wording := range firstReleaseWordings {
		patterns = append(patterns, regexp.MustCompile(`^(`+wording.pattern+`)`))
	}
	return patterns
})

// firstReleaseKind returns the kind of a sentence that the first release recorded.
func firstReleaseKind(text string) Kind {
	for i, pattern := range firstReleasePatterns() {
		if pattern.MatchString(text) {
			return firstReleaseWordings[i].kind
		}
	}
	return Other
}
