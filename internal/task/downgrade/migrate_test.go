package downgrade

import "testing"

// firstReleaseSentences has an example of each sentence that the first release could record, under the kind that the
// same event has in a new record.
var firstReleaseSentences = map[Kind][]string{
	FewerGPUs:           {"The task was given 0 GPUs, and asks for 8.", "The verifier was given 1 GPUs, and asks for 2."},
	EnvironmentReplaced: {"The task's own environment was replaced by --image host."},
	ReplayTimeout:       {"The replay's time limit is 60 seconds in this job, instead of the task's 3600."},
	DollarBudget:        {"The task's dollar budget was not enforced, because the model has no price."},
	GPUsHeldThroughout:  {"The GPUs were held and charged throughout: only built-in agents can take them on demand."},
	MemoryLimit: {
		"The memory limit of 512 MB holds for each process and not for their sum, because no memory cgroup is delegated to reprise.",
		"The cluster set a memory limit of 2Gi, where the task has none.",
		"The container engine warned: Memory limit discarded.",
		"The container engine warned: No cpuset or memory cgroup is mounted.",
	},
	CPULimit: {
		"The CPU limit of 1.5 is only an affinity to 2 of the cores, which a program can undo, " +
			"because no cpu cgroup is delegated to reprise.",
		"The cluster set a cpu limit of 500m, where the task has none.",
		"The container was given 2 CPUs, and the task asks for 4.",
		"The container engine warned: No support for a\nCPU quota.",
	},
	ProcessLimit: {
		"The limit of 4096 processes is not enforced, because no pids cgroup is delegated to reprise.",
		"The limit of 40 processes is an rlimit that also counts the sandbox's own threads, " +
			"because no pids cgroup is delegated to reprise.",
		"The limit of 4096 processes is not enforced, because in Kubernetes only a node has one.",
		"The container engine warned: PIDs limit discarded.",
	},
	SharedMemory: {"Shared memory was 64 MB and not 1024, because Apptainer cannot set its size."},
	TempInMemory: {
		"Files in the sandbox's /tmp count as memory, because TMPDIR is not on a disk.",
		"Files outside the mounts count as memory, because TMPDIR is in memory.",
	},
	NoExec: {
		"Programs written to the sandbox's /tmp cannot be run, because TMPDIR is mounted noexec.",
		"Programs in /home/submission cannot be run directly, because its host folder is mounted noexec.",
	},
	Isolation: {
		"System files that only root may read are readable in the sandbox, because root runs reprise and " +
			"ID-mapped mounts are not available; run it as an ordinary user.",
		"Commands ran as the host's root without capabilities, because root ran Apptainer.",
		"Commands could use the user's kernel keyrings, because this Apptainer has no seccomp support.",
	},
	EngineWarning: {"The container engine warned: IPv4 forwarding is disabled."},
	MemoryKill:    {"A memory kill ended the whole container, with its other processes and what was written outside the mounts."},
	Restarted: {
		"The attempt went on from a checkpoint after 2m3s, at event 41; its processes, and its files outside the workspace, were lost.",
	},
	FilesLeftOut: {
		"Paths of about 2048 bytes or more were not copied out of the pod.",
		"a/b was left out of the submission: its path is longer than 2048 bytes.",
		"a/b was left out of the checkpoint: it could not be read while in use: permission denied.",
		"3 paths were left out of the replay's outputs, such as a/b: its path is longer than 2048 bytes.",
		"/home/submission could not be collected: there is no such file or folder.",
	},
	SubmissionRejected: {"The submission was rejected, and not replayed: it has no reproduce.sh."},
	ProcessesKept: {
		"The agent's processes were left running during verification.",
		"Servers that the agent started were left running during verification: nginx, python3.",
	},
	ReplayRepaired: {"The replay failed as submitted (the replay exited 1), and was repaired: a virtual environment."},
	ReplayUnobserved: {
		"The docker sandbox cannot watch a replay here, so the programs and inputs that the task requires were not checked.",
	},
	ExperimentLimit: {"The experiments stopped at their limit of 12 replays, with suspicions untested."},
	NotPerturbed:    {"The inputs were not perturbed: none is a text with numbers in it."},
	Unaudited:       {"The auditor gave no usable reply, so no model audited this trial."},
	LeavesLeftOut:   {"The rubric's leaves that need a model were left out."},
	UnofficialScore: {
		"Graded by reprise's replay and judge, not by the package's own verifier, so this is not the official PaperBenchX score.",
	},
	RulesNotApplied:  {"These parts of the package's grading were not applied: a; b."},
	ReferencesUnseen: {"The judge was not shown these private references, which are not text or too long: a.npz."},
	StaleReward: {
		"The task has changed, but verifiers that need the agent's sandbox cannot run again: their rewards are as first recorded.",
	},
	MeanOfRewards:     {`The verifier gave several rewards and none named "reward", so the score is their mean.`},
	NotReplayed:       {"reproduce.sh was not run before grading"},
	ResourcesProvided: {"acquiring data and models carried no weight (resources_provided)"},
	ImportDisagrees: {
		"the file states the score 0.5, but its leaves give 0.25",
		"the record's verdict is reproduced, but its score and flags give partial",
	},
	ImportIncomplete: {`Step "two" has no reward, and Harbor left it out.`, "Its trajectory was not imported: unexpected EOF."},
}

func TestFirstReleaseSentencesGetTheirKinds(t *testing.T) {
	for kind, sentences := range firstReleaseSentences {
		for _, d := range (Fields{Downgrades: sentences}).DowngradeList() {
			if d.Kind != kind {
				t.Errorf("%q has the kind %s, want %s", d.Text, d.Kind, kind)
			}
		}
	}
	for _, wording := range firstReleaseWordings {
		if firstReleaseSentences[wording.kind] == nil {
			t.Errorf("there is no example of %s", wording.kind)
		}
	}
}
