package paperbenchx

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/reprise-eval/reprise/internal/format/harbor"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
)

// launcher runs the package's tests/evaluate.py on the staged replay.
//
//go:embed launcher.py
var launcher string

const (
	// verifierImage has the Python that upstream's host needs.
	verifierImage = "python:3.12-slim-bookworm"
	// repositoryDir is where the verifier's sandbox has the package and upstream's scripts, laid out as in their repository.
	repositoryDir = "/opt/paperbenchx"
	// replayDir holds the replay among the staged files, laid out as the verifier expects.
	replayDir = "native_replay"
	// forceProbe, in a package that has it, recomputes some of the replay's results with the task's own software.
	forceProbe = "tests/src/force_probe09.py"
)

// What upstream gives the containers that its host verifier starts.
const (
	replayUser           = "65534:65534"
	replayProcesses      = 512
	replaySharedMemoryMB = 1024
	probeSeconds         = 1800
	// stopSeconds is how long a container may outlast its own time limit.
	stopSeconds = 120
)

// verifyInSandbox gives a verifier that upstream runs on the host a sandbox of its own, and the replay that it would make.
func verifyInSandbox(t *task.Task, v *task.Verifier, read *rubricReader) {
	repository := filepath.Dir(filepath.Dir(cmp.Or(harbor.Existing(t.Path, ""), t.Path)))
	libraries := cmp.Or(harbor.Existing(t.Path, "tests/src/requirements.txt"), harbor.Existing(repository, "requirements.txt"))
	if libraries == "" || harbor.Existing(repository, "scripts/native_replay.py") == "" {
		t.Problemf("its verifier needs scripts/ and requirements.txt of the repository around it; run it from the folder that " +
			"`reprise task fetch paperbenchx` makes, or pass --replay for a score that is not the official one")
	}
	if read.replaySeconds == 0 {
		t.Problemf("%s must give runtime.native_timeout_sec", evaluationFile)
	}
	packageDir := path.Join(repositoryDir, "tasks", filepath.Base(t.Path))
	v.Files = []task.Share{
		{Source: harbor.Existing(repository, "scripts"), Target: path.Join(repositoryDir, "scripts")},
		{Source: harbor.Existing(t.Path, ""), Target: packageDir},
	}
	v.Tests = nil
	v.User = ""
	v.Separate = &task.Environment{Image: verifierImage, Recipe: libraries, BuildTimeoutSeconds: t.Environment.BuildTimeoutSeconds}
	v.Env = append(v.Env, "JUDGE_TRANSPORT=openai", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1", "PYTHONDONTWRITEBYTECODE=1")
	v.Command = strings.Join([]string{
		"python3 -c", plaintext.ShellQuote(launcher), plaintext.ShellQuote(packageDir), task.StagedDir, task.VerifierLogsDir,
	}, " ")
	if t.Environment.Resources.GPUs > 0 {
		v.Command += " --gpu=0"
	}

	admission := &rules{reserved: harbor.Existing(t.Path, starterDir+"/inputs"), sourceOnly: true}
	v.Staging = &task.Staging{Admit: admission.stageSource, Reruns: []task.Rerun{hostReplay(read.taskID, int(read.replaySeconds))}}
	if probe := harbor.Existing(t.Path, forceProbe); probe != "" {
		v.Staging.Reruns = append(v.Staging.Reruns, hostProbe(probe))
	}
	var err error
	if t.Digest, err = task.Digest(repository, []string{"scripts", "requirements.txt"}, t.Digest); err != nil {
		t.Problemf("%v", err)
	}
}

// stageSource lays out what is replayed of a submission, or says why upstream would not replay it.
func (r *rules) stageSource(ctx context.Context, submission evidence.Tree) (evidence.Snapshot, string, error) {
	admitted, rejection, err := r.Admit(ctx, submission)
	if rejection != "" || err != nil {
		return nil, rejection, err
	}
	script, _ := admitted.Find(entrypoint)
	src, _ := admitted.Find("src")
	if script.Type != evidence.File || src.Type != evidence.Folder {
		return nil, "it needs the file " + entrypoint + " and the folder src", nil
	}
	code := admitted.Within("src").Under("src").With(evidence.Snapshot{script})
	return code.Under("source").With(admitted.Within("inputs").Under("inputs")).Under(replayDir), "", nil
}

// isolated returns a rerun under the conditions of upstream's containers. The command gets TERM after that many seconds.
func isolated(command string, seconds, killAfter int) task.Rerun {
	return task.Rerun{
		Command:        fmt.Sprintf("timeout --signal=TERM --kill-after=%d %d %s", killAfter, seconds, command),
		User:           replayUser,
		Env:            []string{"HOME=/tmp", "PYTHONDONTWRITEBYTECODE=1"},
		TimeoutSeconds: float64(seconds + stopSeconds),
		Processes:      replayProcesses,
		SharedMemoryMB: replaySharedMemoryMB,
	}
}

// hostReplay is upstream's replay of the submission.
func hostReplay(taskID string, seconds int) task.Rerun {
	r := isolated("bash "+entrypoint, seconds, 60)
	r.Workdir = task.SubmissionDir
	r.Staged = []task.Share{
		{Source: replayDir + "/source/src", Target: task.SubmissionDir + "/src"},
		{Source: replayDir + "/source/" + entrypoint, Target: task.SubmissionDir + "/" + entrypoint},
		{Source: replayDir + "/inputs", Target: task.SubmissionDir + "/inputs"},
	}
	r.OutputDir = task.SubmissionDir + "/outputs"
	r.Output = replayDir + "/outputs"
	r.Log = replayDir + "/console.log"
	r.Record = replayRecorder{taskID: taskID, command: r.Command, seconds: seconds}.record
	return r
}

// hostProbe is upstream's run of the force probe, which the launcher hands to the verifier.
func hostProbe(script string) task.Rerun {
	r := isolated("python3 /probe.py --evidence /evidence --inputs /inputs/initial_states.json "+
		"--replay-record /trusted_replay.json --output /probe-output/results", probeSeconds, 30)
	r.Env = append(r.Env, "OMP_NUM_THREADS=8", "OPENBLAS_NUM_THREADS=1")
	r.Files = []task.Share{{Source: script, Target: "/probe.py"}}
	r.Staged = []task.Share{
		{Source: replayDir + "/outputs", Target: "/evidence"},
		{Source: replayDir + "/inputs", Target: "/inputs"},
		{Source: replayDir + "/" + replayRecordFile, Target: "/" + replayRecordFile},
	}
	r.OutputDir = "/probe-output"
	r.Output = "probe"
	r.Log = "probe.log"
	r.Record = func(ctx context.Context, staged evidence.Tree, ran task.Ran) (evidence.Snapshot, string, error) {
		added, err := putJSON(ctx, staged.Store, map[string]any{"probe.exit": ran.ExitCode})
		return added, "", err
	}
	return r
}
