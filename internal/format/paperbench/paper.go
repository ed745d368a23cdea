package paperbench

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// The files of a paper, and of a submission.
const (
	configFile    = "config.yaml"
	rubricFile    = "rubric.json"
	blacklistFile = "blacklist.txt"
	paperFile     = "paper.md"
	addendumFile  = "addendum.md"
	notesFile     = "judge.addendum.md"
	entrypoint    = "reproduce.sh"
)

// agentFiles is all that the agent may see of a paper's folder.
var agentFiles = []string{paperFile, "paper.pdf", addendumFile, blacklistFile, "assets"}

const (
	// agentSeconds is the limit of the published runs.
	agentSeconds      = 12 * 3600
	checkpointSeconds = 1800
	replaySeconds     = 100 * 3600
	retryUnderSeconds = 600
	replayDir         = "/submission"
)

const prepare = `if command -v git >/dev/null && [ ! -e .git ]; then
  git init -q && git config user.name agent && git config user.email agent@example.invalid
fi`

const (
	// The links stand first in PATH, which needs neither root nor a writable system.
	python311 = `python311=$(command -v python3.11) || { echo 'python3.11 is not installed' >&2; exit 127; }
links=$(mktemp -d) && ln -s "$python311" "$links/python3" && ln -s "$python311" "$links/python" && export PATH="$links:$PATH" || exit`
	newVenv = `python3 -m venv venv && . venv/bin/activate || exit`
)

var pythonRetries = []task.Retry{
	{Name: "Python 3.11", Prelude: python311},
	{Name: "a new virtual environment", Prelude: newVenv},
	{Name: "Python 3.11 in a new virtual environment", Prelude: python311 + "\n" + newVenv},
}

func loadPaper(dir string, options Options) *task.Task {
	online := network.Policy{Mode: network.Public}
	t := &task.Task{
		Name: filepath.Base(dir), Path: dir, Suite: Format, Format: Format, Protocol: task.PaperBenchCodeDev,
		Network: online, Budget: budget.Limits{Seconds: agentSeconds}, Prepare: prepare, CheckpointSeconds: checkpointSeconds,
		AnswersAt: []string{"github.com/openai/frontier-evals", "github.com/openai/preparedness"},
	}
	if !options.CodeDev {
		t.Protocol = task.PaperBench
		t.Environment.Resources.GPUs = 1
		t.GPUsOptional = true
		t.Replay = &task.Replay{
			Dir: replayDir, Entrypoint: entrypoint, Remove: evidence.Patterns{"venv", ".venv"},
			TimeoutSeconds: replaySeconds, Network: online, Repeats: 1,
		}
		if options.PythonRetries {
			t.Replay.Retries = slices.Clone(pythonRetries)
			t.Replay.RetryUnderSeconds = retryUnderSeconds
		}
	}
	t.Environment.Preset = software.On(t.Environment.Resources)
	if !exists(dir) {
		t.Problemf("the split names this paper, but there is no folder %s", dir)
		return t
	}
	readTitle(t)
	readRubric(t, options)
	sharePaperFiles(t)
	checkForPointers(t)
	checkPaperFiles(t)
	t.Blacklist = slices.DeleteFunc(listLines(read(t, blacklistFile)), func(e string) bool { return strings.EqualFold(e, "none") })
	if exists(dir, notesFile) {
		t.JudgeNotes = string(read(t, notesFile))
	}
	for _, name := range []string{rubricFile, notesFile, "judge", "../../judge_eval"} {
		if exists(dir, name) {
			t.Private = append(t.Private, filepath.Join(dir, name))
		}
	}
	t.Brief = brief(t, options)

	// The split only chooses papers, and retries need a replay.
	settings := fmt.Sprintf("code_dev=%t max_depth=%d resources_provided=%t python_retries=%t",
		options.CodeDev, options.MaxDepth, options.ResourcesProvided, options.PythonRetries && !options.CodeDev)
	var err error
	if t.Digest, err = task.Digest(dir, append([]string{configFile, rubricFile, notesFile}, agentFiles...), settings); err != nil {
		t.Problemf("%v", err)
	}
	return t
}

// read returns one of the paper's text files, or nil after recording why not.
func read(t *task.Task, name string) []byte {
	data, err := readFile(filepath.Join(t.Path, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		t.Problemf("%s is missing; copy it from PaperBench's data folder", name)
	case err != nil:
		t.Problemf("%v", err)
	default:
		return plaintext.Decode(data)
	}
	return nil
}

func readTitle(t *task.Task) {
	var config struct{ Title string }
	data := read(t, configFile)
	if err := fields.CheckParts(data); err != nil {
		t.Problemf("%s: %v", configFile, err)
	} else if err := yaml.Unmarshal(data, &config); err != nil {
		t.Problemf("%s: %v; a title with a colon needs quotes", configFile, err)
	}
	t.Description = config.Title
}

func readRubric(t *task.Task, options Options) {
	data := read(t, rubricFile)
	if data == nil {
		return
	}
	root, err := ReadRubric(data)
	if err != nil {
		t.Problemf("%s: %v", rubricFile, err)
		return
	}
	if options.CodeDev {
		if codeOnly(root) == nil {
			t.Warnf("%s has no Code Development leaf, so its root is judged as one", rubricFile)
		}
		root = CodeDev(root)
	}
	if options.ResourcesProvided {
		provideResources(root)
	}
	if options.MaxDepth > 0 {
		fold(root, options.MaxDepth)
	}
	best := 0.0
	for _, leaf := range root.Leaves() {
		best += leaf.Share
	}
	switch {
	case best == 0:
		t.Problemf("%s: no leaf carries any weight, so every submission would score 0", rubricFile)
	case best < 1-1e-9:
		t.Warnf("a perfect submission scores only %.4g, because some parent's children all have weight 0", best)
	}
	t.Rubric = root
}

// sharePaperFiles shares the files that the agent may see one by one, so that nothing else in the folder can reach it.
func sharePaperFiles(t *task.Task) {
	for _, name := range agentFiles {
		if exists(t.Path, name) {
			t.Paper = append(t.Paper, task.Share{Source: filepath.Join(t.Path, name), Target: path.Join(task.PaperDir, name)})
		}
	}
}

// checkForPointers reports the paper's files that are Git LFS pointers, as in a clone made without git-lfs.
func checkForPointers(t *task.Task) {
	var pointers []string
	files := append([]string{notesFile}, agentFiles...)
	assets, _ := os.ReadDir(filepath.Join(t.Path, "assets"))
	for _, asset := range assets {
		files = append(files, path.Join("assets", asset.Name()))
	}
	for _, name := range files {
		const largestPointer = 1024
		file := filepath.Join(t.Path, name)
		if info, err := os.Stat(file); err == nil && info.Size() <= largestPointer {
			if data, _ := readFile(file); isPointer(plaintext.Decode(data)) {
				pointers = append(pointers, name)
			}
		}
	}
	if len(pointers) > 0 {
		const most = 4
		list := strings.Join(pointers[:min(len(pointers), most)], ", ")
		if len(pointers) > most {
			list += fmt.Sprintf(" and %d more", len(pointers)-most)
		}
		t.Problemf("Git LFS pointers stand in for %s; in the clone, run: git lfs pull --include %s --exclude '' (or use: "+
			"reprise task fetch paperbench)",
			list, plaintext.ShellQuote("**/papers/"+t.Name+"/**"))
	}
}

// checkPaperFiles reports a paper or an addendum that is missing or empty.
func checkPaperFiles(t *task.Task) {
	if text := read(t, paperFile); text != nil && len(bytes.TrimSpace(text)) == 0 {
		t.Problemf("%s is empty; copy it from PaperBench's data folder", paperFile)
	}
	read(t, addendumFile)
	if exists(t.Path, paperFile) && !exists(t.Path, "paper.pdf") {
		t.Warnf("paper.pdf is missing, so the agent sees less than it does in PaperBench; add the file")
	}
}

func isPointer(data []byte) bool {
	return bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/"))
}
