// Package paperbenchx reads PaperBenchX's packages, which are Harbor's with a
// rubric, and grades them by their own verifier or by a replay of ours.
package paperbenchx

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format/harbor"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
	"github.com/reprise-eval/reprise/internal/task/network"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

const (
	namePrefix     = "paperbenchx/"
	hostBackend    = "host_native_replay"
	starterDir     = "environment/starter_submission"
	entrypoint     = "reproduce.sh"
	workspaceReady = `! grep -qszx '\(.*/\)\?pbx-init-workspace' /proc/[0-9]*/cmdline && test -w ` + task.SubmissionDir
	// Generic is the downgrade on every trial that the package's own verifier did not grade.
	Generic = "Graded by reprise's replay and judge, not by the package's own verifier, so this is not the official PaperBenchX score."
)

// Detect reports whether a Harbor package is one of PaperBenchX's, or has their shape.
func Detect(dir string, config *fields.Table) bool {
	name, _ := config.Table("task").Value("name").(string)
	return strings.HasPrefix(name, namePrefix) || VerifiesOnHost(config) ||
		harbor.Existing(dir, rubricFile) != "" && harbor.Existing(dir, starterDir+"/"+entrypoint) != "" &&
			harbor.Existing(dir, "environment/paper") != ""
}

// VerifiesOnHost reports whether upstream runs a package's verifier on the host.
func VerifiesOnHost(config *fields.Table) bool {
	return config.Table("metadata").Value("verifier_backend") == hostBackend
}

// Load reads a package. It is graded by its own verifier, unless our replay is asked for.
func Load(dir string, config *fields.Table, o harbor.Options, replay bool) *task.Task {
	metadata := config.Table("metadata")
	onHost := VerifiesOnHost(config)
	o.OwnGrading = replay
	o.OwnCommand = onHost
	t := harbor.Load(dir, config, o)
	if metadata.Value("harbor_scoring_enabled") == false {
		t.Problemf("its authors have turned scoring off, with harbor_scoring_enabled = false")
	}
	if len(t.Steps) > 1 {
		t.Problemf("a PaperBenchX package has one step; remove [[steps]]")
	}
	step := &t.Steps[0]
	t.InPlace.Submission = task.SubmissionDir
	if !slices.ContainsFunc(step.Artifacts, func(a task.Artifact) bool { return a.Source == task.SubmissionDir }) {
		step.Artifacts = append(step.Artifacts, task.Artifact{Source: task.SubmissionDir, Destination: task.SubmissionDir[1:]})
	}
	if compose, _ := fields.ReadFile(t.Environment.Compose); bytes.Contains(compose, []byte("pbx-init-workspace")) {
		// That command fills the workspace and hands it to the agent's user, and nothing in the package says when it is done.
		step.Startup.Health = &task.Healthcheck{Command: workspaceReady, Interval: 0.2, Timeout: 30, Retries: 1500}
	}
	if paper := harbor.Existing(dir, "environment/paper"); paper != "" {
		t.Paper = []task.Share{{Source: paper, Target: task.PaperDir}}
	}
	if o.OwnGrading {
		gradeByReplay(t, config, onHost)
		return t
	}
	// A verifier that finds no network device but loopback takes its replay to be offline, and sets up no firewall.
	if !config.Table("verifier").Has("network_mode") {
		step.Verifier.Network = network.Policy{Mode: network.None}
	}
	gradeByPackage(t, step.Verifier, onHost)
	return t
}

// gradeByPackage sets a task up to be graded by its own verifier.
func gradeByPackage(t *task.Task, v *task.Verifier, onHost bool) {
	// Upstream's launcher sets all of the judge's variables, whatever task.toml gives them.
	if len(v.ModelEnv) > 0 || onHost {
		v.NeedsModel = true
		maps.Copy(v.ModelEnv, harbor.ModelVariables)
		delete(v.ModelEnv, "ANTHROPIC_AUTH_TOKEN")
	}
	// The rubric only labels the verifier's leaves here, so a fault in it stops nothing.
	read := readRubric(t.Path, false)
	if len(read.mistakes) == 0 {
		t.Rubric = read.root
		if v.NeedsModel {
			v.JudgeCalls, v.JudgeInputTokens = estimateJudging(t.Path, read)
		}
	}
	if onHost {
		verifyInSandbox(t, v, read)
	}
	v.Review = func(logs evidence.Tree, reward *float64) (task.Review, error) { return review(logs, reward, t.Rubric) }
}

// estimateJudging counts the leaves that the package's verifier sends to its judge, and the tokens of the first call for each.
func estimateJudging(dir string, read *rubricReader) (calls int, tokens int64) {
	const bytesPerToken = 4
	shared := 0
	for _, name := range []string{"judge_prompt.md", "public_contract.md", "acceptance.json"} {
		text, _ := fields.ReadFile(filepath.Join(dir, "tests/config", name))
		shared += len(text)
	}
	for _, leaf := range read.root.Leaves() {
		if !read.leaves[leaf.ID].byCode {
			calls++
			tokens += int64(shared+len(leaf.Requirements)) / bytesPerToken
		}
	}
	return calls, tokens
}

// announceJudgedLeaves warns of the leaves that the package decides by its own code and our judge decides instead, and records them.
func announceJudgedLeaves(t *task.Task, read *rubricReader) {
	var ids []string
	verdicts := map[string]rubric.Verdict{}
	for _, leaf := range read.root.Leaves() {
		moved := read.leaves[leaf.ID].byCode && leaf.Check == ""
		verdicts[leaf.Position] = rubric.Decided(rubric.ByRule, moved, "")
		if moved {
			ids = append(ids, leaf.ID)
		}
	}
	if len(ids) == 0 {
		return
	}
	share := read.root.Grade(verdicts).Bounds[0]
	d := downgrade.New(downgrade.JudgedNotComputed,
		"The package decides %d of its leaves by its own code (%.0f%% of the score), and here the judge decides instead: %s.",
		len(ids), 100*share, strings.Join(ids, ", "))
	t.Downgrades.Add(d)
	t.Warnf("%s Run it without --replay to have them computed", d.Text)
}

// gradeByReplay sets a task up to be graded by our replay and judge, and records the downgrades that this brings.
func gradeByReplay(t *task.Task, config *fields.Table, onHost bool) {
	read := readRubric(t.Path, true)
	t.Problems = append(t.Problems, read.mistakes...)
	if len(read.mistakes) > 0 {
		return
	}
	timeout := cmp.Or(read.replaySeconds, config.Table("verifier").Positive("timeout_sec"), 600)
	// With no outputs declared, the evidence is whatever the replay wrote, so a change to the source shows there too.
	t.Replay = &task.Replay{
		Dir:            task.SubmissionDir,
		Entrypoint:     entrypoint,
		TimeoutSeconds: timeout,
		Network:        network.Policy{Mode: network.None},
		Repeats:        1,
	}
	t.Rubric = read.root
	t.Rules = &rules{
		leaves:     read.leaves,
		reserved:   harbor.Existing(t.Path, starterDir+"/inputs"),
		sourceOnly: onHost,
		workspace:  readWorkspace(t.Path, read.leaves),
	}
	var unshown []string
	t.JudgeNotes, unshown = judgeNotes(t.Path, read.references())
	t.Downgrades.Add(downgrade.New(downgrade.UnofficialScore, Generic))
	announceJudgedLeaves(t, read)
	if onHost {
		read.unenforced["its numerical audit"] = true
	}
	if len(read.unenforced) > 0 {
		parts := strings.Join(slices.Sorted(maps.Keys(read.unenforced)), "; ")
		t.Downgrades.Add(downgrade.New(downgrade.RulesNotApplied, "These parts of the package's grading were not applied: %s.", parts))
	}
	if len(unshown) > 0 {
		t.Downgrades.Add(downgrade.New(downgrade.ReferencesUnseen,
			"The judge was not shown these private references, which are not text or too long: %s.", strings.Join(unshown, ", ")))
	}
	var err error
	if t.Digest, err = task.Digest(t.Path, nil, t.Digest, "replay"); err != nil {
		t.Problemf("%v", err)
	}
}

// maxNotes bounds what every call to the judge carries.
const maxNotes = 96 << 10

// judgeNotes gathers the contract, the acceptance limits and the private references that the rubric names.
func judgeNotes(dir string, references []string) (notes string, unshown []string) {
	for i, name := range append([]string{"config/public_contract.md", "config/acceptance.json"}, references...) {
		file := filepath.Join(dir, "tests", name)
		if i < 2 && harbor.Existing(file, "") == "" {
			continue
		}
		text, err := fields.ReadFile(file)
		if err != nil || !slices.Contains([]string{".md", ".json", ".csv", ".tsv", ".txt"}, filepath.Ext(name)) ||
			len(notes)+len(text) > maxNotes {
			unshown = append(unshown, name)
			continue
		}
		notes += "### " + name + "\n\n" + strings.TrimSpace(string(text)) + "\n\n"
	}
	return strings.TrimSpace(notes), unshown
}
