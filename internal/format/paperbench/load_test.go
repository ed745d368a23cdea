package paperbench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

const smallRubric = `{"id": "root", "requirements": "All", "weight": 1, "task_category": null, "sub_tasks": [
 {"id": "a", "requirements": "Data", "weight": 1, "sub_tasks": [
  {"id": "x", "requirements": "Get it", "weight": 1, "sub_tasks": [], "task_category": "Code Development", ` +
	`"finegrained_task_category": "Dataset and Model Acquisition"}]},
 {"id": "b", "requirements": "Method", "weight": 3, "sub_tasks": [
  {"id": "x", "requirements": "Write it", "weight": 1, "sub_tasks": [], "task_category": "Code Development"},
  {"id": "y", "requirements": "Run it", "weight": 2, "sub_tasks": [], "task_category": "Code Execution"}]}]}`

func write(t *testing.T, root string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// project lays out two papers as upstream does.
func project(t *testing.T) string {
	root := write(t, t.TempDir(), map[string]string{"experiments/splits/dev.txt": "\ufefftwo\r\n\r\nabsent\r\none"})
	for _, name := range []string{"one", "two"} {
		write(t, filepath.Join(root, "data/papers", name), map[string]string{
			configFile:           "id: other\ntitle: \"A: B\"\n",
			rubricFile:           smallRubric,
			paperFile:            "text",
			"paper.pdf":          "%PDF",
			addendumFile:         "scope",
			blacklistFile:        "# note\r\nhttps://github.com/a/b",
			notesFile:            "for the judge",
			"assets/asset_1.jpg": "picture",
			"judge/cited.md":     "cited",
		})
	}
	return root
}

func load(t *testing.T, path string, options Options) []*task.Task {
	t.Helper()
	tasks, err := Load(path, options)
	if err != nil {
		t.Fatal(err)
	}
	return tasks
}

func TestLoad(t *testing.T) {
	root := project(t)
	for path, want := range map[string]int{"": 2, "data": 2, "data/papers": 2, "data/papers/two": 1} {
		path = filepath.Join(root, path)
		if !Detect(path) || len(load(t, path, Options{})) != want {
			t.Errorf("%s does not give %d papers", path, want)
		}
	}
	if Detect(filepath.Join(root, "experiments")) {
		t.Error("a folder without papers was detected")
	}
	one := load(t, root, Options{})[0]
	if one.Name != "one" || one.Description != "A: B" || one.Problems != nil || one.Warnings != nil || one.JudgeNotes != "for the judge" ||
		!slices.Equal(one.Blacklist, []string{"https://github.com/a/b"}) || one.Replay.Retries != nil ||
		one.Environment.Resources.GPUs != 1 || !one.GPUsOptional || one.Environment.Preset.Name != "paperbench-cuda" {
		t.Errorf("got %+v", one)
	}
	var targets []string
	for _, share := range one.Paper {
		targets = append(targets, strings.TrimPrefix(share.Target, "/home/paper/"))
	}
	if got := strings.Join(targets, " "); got != "paper.md paper.pdf addendum.md blacklist.txt assets" || len(one.Private) != 3 {
		t.Errorf("the agent sees %s; private: %v", got, one.Private)
	}
	if strings.Contains(one.Brief, "for the judge") || strings.Contains(one.Brief, "Write it") ||
		!strings.Contains(one.Brief, "reproduce.sh") {
		t.Errorf("the brief is:\n%s", one.Brief)
	}
}

func TestSplits(t *testing.T) {
	root := project(t)
	for _, split := range []string{"dev", "DEV", filepath.Join(root, "experiments/splits/dev.txt")} {
		tasks := load(t, filepath.Join(root, "data"), Options{Split: split})
		if len(tasks) != 3 || tasks[0].Name != "two" || tasks[0].Problems != nil || len(tasks[1].Problems) != 1 {
			t.Errorf("%s gave %v", split, tasks)
		}
	}
	write(t, root, map[string]string{"experiments/splits/out.txt": "../one", "experiments/splits/empty.txt": "\n"})
	for split, want := range map[string]string{"deb": `did you mean "dev"`, "out": "not a paper's folder name", "empty": "lists no paper"} {
		if _, err := Load(root, Options{Split: split}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", split, err)
		}
	}
}

func TestOptions(t *testing.T) {
	root, digests := project(t), map[string]bool{}
	with := func(o Options) *task.Task {
		tk := load(t, root, o)[0]
		digests[tk.Digest] = true
		return tk
	}
	with(Options{})
	if tk := with(Options{CodeDev: true}); tk.Replay != nil || tk.Protocol != task.PaperBenchCodeDev || len(tk.Rubric.Leaves()) != 2 ||
		strings.Contains(tk.Brief, "reproduce.sh") {
		t.Errorf("Code-Dev gave %+v", tk)
	}
	if tk := with(Options{ResourcesProvided: true}); len(tk.Warnings) != 1 || !strings.Contains(tk.Warnings[0], "only 0.75") {
		t.Errorf("resources provided gave %v", tk.Warnings)
	}
	leaf := with(Options{MaxDepth: 2}).Rubric.Leaves()[1]
	if leaf.Category != rubric.Subtree || leaf.Weight != 3 ||
		leaf.Requirements != "Method (weight: 3)\n| Write it (weight: 1)\n| Run it (weight: 2)\n" {
		t.Errorf("the folded leaf is %+v", leaf.Node)
	}
	if r := with(Options{PythonRetries: true}).Replay; len(r.Retries) != 3 || r.RetryUnderSeconds != 600 {
		t.Errorf("retries gave %+v", r)
	}
	write(t, root, map[string]string{"data/papers/one/" + notesFile: "changed"})
	with(Options{})
	if len(digests) != 6 {
		t.Errorf("six variants have %d digests", len(digests))
	}
}

func TestPython311RetryPutsItFirst(t *testing.T) {
	bin := write(t, t.TempDir(), map[string]string{"python3.11": "#!/bin/sh\necho eleven\n"})
	if err := os.Chmod(filepath.Join(bin, "python3.11"), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("bash", "-c", pythonRetries[0].Prelude+"\nbash -c 'python3; python'")
	cmd.Env = []string{"PATH=" + bin + ":/usr/bin:/bin", "TMPDIR=" + t.TempDir()}
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != "eleven\neleven\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestProblems(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"
	swap := func(from, to string) string { return strings.Replace(smallRubric, from, to, 1) }
	deep := strings.Repeat(`{"id": "n", "requirements": "r", "weight": 1, "sub_tasks": [`, 100) + strings.Repeat("]}", 100)
	for _, c := range []struct{ file, content, want string }{
		{"assets/asset_1.jpg", pointer, "git lfs pull --include '**/papers/one/**' --exclude ''"},
		{notesFile, pointer, notesFile},
		{paperFile, "", "paper.md is empty"},
		{configFile, "title: A: B", "needs quotes"},
		{rubricFile, "", "not JSON"},
		{rubricFile, "{", "not JSON"},
		{rubricFile, deep, "64 levels"},
		{rubricFile, swap(`"weight": 3`, `"weight": -3`), `node "b": it needs a weight`},
		{rubricFile, swap("Code Execution", "Code execution"), `did you mean "Code Execution"`},
		{rubricFile, swap(`, "task_category": "Code Execution"`, ""), "a leaf needs a task_category"},
		{rubricFile, swap(`"sub_tasks": [`, `"sub_tasks": [null,`), `child 1 of node "root" has no id`},
	} {
		tk := load(t, write(t, filepath.Join(project(t), "data/papers/one"), map[string]string{c.file: c.content}), Options{})[0]
		if len(tk.Problems) != 1 || !strings.Contains(tk.Problems[0], c.want) {
			t.Errorf("%s: got %q, want %q", c.file, tk.Problems, c.want)
		}
	}
}

func TestDirectSubmissions(t *testing.T) {
	tasks := load(t, project(t), Options{})
	dir := write(t, t.TempDir(), map[string]string{"one/b/x": "", "one/a/x": "", "one/loose.txt": "", "two/a/x": "", "README": ""})
	found, err := DirectSubmissions(dir, tasks[:1])
	if err != nil || len(found) != 1 || !slices.Equal(found["one"], []string{filepath.Join(dir, "one/a"), filepath.Join(dir, "one/b")}) {
		t.Errorf("got %v, %v", found, err)
	}
	for file, want := range map[string]string{
		"onee/a/x":         `did you mean "one"`,
		"one/reproduce.sh": "one level down",
		"x":                "holds no submission",
	} {
		if _, err := DirectSubmissions(write(t, t.TempDir(), map[string]string{file: ""}), tasks); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", file, err)
		}
	}
}
