package paperbenchx

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/format/harbor"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// loadFiles loads a package that has these files, in a repository that has upstream's layout.
func loadFiles(t *testing.T, files map[string]string, replay bool) *task.Task {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "tasks", "00-package")
	for _, name := range []string{"instruction.md", "tests/test.sh", "../../requirements.txt", "../../scripts/native_replay.py"} {
		if _, given := files[name]; !given {
			files[name] = "#\n"
		}
	}
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	config, err := fields.ReadTOML(filepath.Join(dir, harbor.ConfigFile), harbor.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	loaded := Load(dir, config, harbor.Options{}, replay)
	if len(loaded.Problems) > 0 {
		t.Fatal(loaded.Problems)
	}
	return loaded
}

func TestPublicRubricsCompile(t *testing.T) {
	data := os.Getenv("REPRISE_TESTDATA")
	if data == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	for number, want := range map[string]struct {
		leaves, judged int
		// computed is the share of the score that the package's code decides, and folder what its replay starts with.
		computed, folder string
	}{
		"04": {24, 13, "%", "results"}, "05": {23, 23, "", "outputs"}, "06": {13, 13, "", "results"}, "07": {13, 13, "", "results"},
		"08": {11, 11, "", "results"}, "09": {21, 21, "", "outputs"}, "10": {21, 21, "", "outputs"}, "11": {23, 7, "80%", "results"},
	} {
		t.Run(number, func(t *testing.T) {
			// Only two of the packages' evaluation.json are among the test data.
			files := map[string]string{evaluationFile: `{"runtime": {"native_timeout_sec": 21600}}`}
			for name, pattern := range map[string]string{
				harbor.ConfigFile: "harbor/paperbenchx/" + number + "-*/task.toml",
				rubricFile:        "paperbenchx/" + number + "-*/rubric.json",
				evaluationFile:    "paperbenchx/" + number + "-*/evaluation.json",
			} {
				if found, _ := filepath.Glob(filepath.Join(data, pattern)); len(found) == 1 {
					text, _ := os.ReadFile(found[0])
					files[name] = string(text)
				}
			}

			official := loadFiles(t, files, false)
			v := official.Verifiers()[0]
			if len(official.Downgrades) > 0 || (v.Staging != nil) != (want.folder == "outputs") || v.JudgeCalls != want.judged {
				t.Errorf("by default it has the downgrades %v, the staging %v and %d calls", official.Downgrades, v.Staging, v.JudgeCalls)
			}

			if !v.Network.Offline() {
				t.Error("its verifier, and so its replay, can reach the network")
			}

			ours := loadFiles(t, files, true)
			if got := len(ours.Rubric.JudgedLeaves()); got != want.leaves {
				t.Errorf("our judge gets %d leaves, want %d", got, want.leaves)
			}
			i := slices.IndexFunc(ours.Downgrades, func(d downgrade.Downgrade) bool { return d.Kind == downgrade.JudgedNotComputed })
			if (i >= 0) != (want.computed != "") || i >= 0 && !strings.Contains(ours.Downgrades[i].Text, want.computed) {
				t.Errorf("the downgrades are %v; want one for %q decided by code", ours.Downgrades, want.computed)
			}
			admitted, _, err := ours.Rules.Admit(t.Context(), freeze(t, map[string]string{entrypoint: ":", want.folder + "/old": "1"}))
			if err != nil || !slices.Equal(paths(admitted), slices.Sorted(slices.Values([]string{entrypoint, want.folder}))) {
				t.Errorf("the replay starts with %v, %v", paths(admitted), err)
			}
		})
	}
}

func paths(files evidence.Snapshot) (names []string) {
	for _, e := range files {
		names = append(names, e.Path)
	}
	return names
}

const oneLeaf = `{"id": "root", "sub_tasks": [{"id": "A", "description": "It ran."}]}`

func TestFoldersArePreparedAsTheVerifierDoes(t *testing.T) {
	loaded := loadFiles(t, map[string]string{
		harbor.ConfigFile: "", rubricFile: oneLeaf,
		"tests/test.sh": "rm -rf config results report.md\ninstall -d -m 0755 config results\nrm -rf src views\nmkdir -p inputs\n",
	}, true)
	delivered := freeze(t, map[string]string{"config/old": "1", "report.md": "1", "views/kept": "1", "src/a": "1"})
	admitted, _, err := loaded.Rules.Admit(t.Context(), delivered)
	if want := []string{"config", "results", "src", "src/a", "views", "views/kept"}; err != nil || !slices.Equal(paths(admitted), want) {
		t.Errorf("got %v, %v; want %v", paths(admitted), err, want)
	}
}

func TestHostReplayIsStagedAsUpstreamDoes(t *testing.T) {
	staging := loadFiles(t, map[string]string{
		harbor.ConfigFile:              `metadata.verifier_backend = "host_native_replay"`,
		rubricFile:                     oneLeaf,
		evaluationFile:                 `{"runtime": {"task_id": "00", "native_timeout_sec": 9}}`,
		starterDir + "/inputs/given.x": "1",
	}, false).Verifiers()[0].Staging
	for want, files := range map[string]map[string]string{
		"the folder src":                {entrypoint: ":"},
		"reserved input inputs/given.x": {entrypoint: ":", "src/a": "", "inputs/given.x": "2"},
	} {
		if _, refusal, err := staging.Admit(t.Context(), freeze(t, files)); err != nil || !strings.Contains(refusal, want) {
			t.Errorf("%v: got %q, %v", files, refusal, err)
		}
	}

	tree := freeze(t, map[string]string{entrypoint: ":", "src/a": "", "inputs/own": "", "outputs/stale": "", "notes": ""})
	var err error
	if tree.Snapshot, _, err = staging.Admit(t.Context(), tree); err != nil {
		t.Fatal(err)
	}
	added, _, err := staging.Reruns[0].Record(t.Context(), tree, task.Ran{ExitCode: 124})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := evidence.Tree{Store: tree.Store, Snapshot: added}.ReadFile(replayDir+"/"+replayRecordFile, 1<<20)
	got, _ := json.Marshal(gjson.GetBytes(text,
		`[status,budget_seconds,source_inputs_before.source.@keys,source_inputs_before.inputs.@keys,outputs_sha256]`).Value())
	if want := `["native_failed",9,["reproduce.sh","src/a"],["given.x","own"],{}]`; string(got) != want {
		t.Errorf("the record has %s, want %s", got, want)
	}

	tree.Snapshot = tree.Snapshot.With(evidence.Snapshot{{Path: replayDir + "/outputs/answers", Type: evidence.Link, Target: "/"}})
	if _, refusal, _ := staging.Reruns[0].Record(t.Context(), tree, task.Ran{}); !strings.Contains(refusal, "is a link") {
		t.Errorf("a link among the outputs gave %q", refusal)
	}
}
