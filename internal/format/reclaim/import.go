package reclaim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task"
)

// maxCells bounds agents times papers. The published index has 400.
const maxCells = 1_000_000

// published is runs/index.json, or one run's bundle.
type published struct {
	Auditor struct {
		ID string `json:"id"`
	} `json:"auditor"`
	Models []publishedModel `json:"models"`
	Papers []publishedPaper `json:"papers"`
	Runs   []publishedRun   `json:"runs"`
	// Run is set in a bundle.
	Run *publishedRun `json:"run"`
}

type publishedModel struct {
	Key string `json:"key"`
	ID  string `json:"id"`
}

type publishedPaper struct {
	ID   string `json:"arxiv_id"`
	Tier string `json:"tier"`
	Band string `json:"band"`
}

var unsafeInID = plaintext.Pattern(`[^A-Za-z0-9._-]+`)

// DetectRuns reports whether path is the index of runs, a run's bundle, or a folder that has either.
func DetectRuns(path string) bool {
	files := runFiles(path)
	if len(files) == 0 {
		return false
	}
	_, err := readPublished(files[0])
	return err == nil
}

// Import reads published runs. With an index, each of its agents is planned on
// each of its papers, and a cell without a run is a trial without a score.
func Import(path string) ([]result.Imported, error) {
	files := runFiles(path)
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has neither RECLAIM's index.json nor any run bundle", path)
	}
	var all published
	for _, file := range files {
		p, err := readPublished(file)
		if err != nil {
			return nil, err
		}
		if p.Run != nil {
			all.Runs = append(all.Runs, *p.Run)
		} else {
			all = p
		}
	}
	if len(all.Models)*len(all.Papers) > maxCells {
		return nil, fmt.Errorf("%s plans over %d runs", path, maxCells)
	}
	modelIDs, tiers := map[string]string{}, map[string]string{}
	for _, m := range all.Models {
		modelIDs[m.Key] = m.ID
	}
	for _, p := range all.Papers {
		tiers[p.ID] = p.Tier
	}
	attempts, ids := map[[2]string]int{}, map[string]int{}
	trial := func(agent, paper, tier string) result.Trial {
		attempts[[2]string{agent, paper}]++
		tier = tierOf(cmp.Or(tier, tiers[paper]))
		id := cmp.Or(strings.Trim(unsafeInID().ReplaceAllString(agent+" "+tier+" "+paper, "-"), ".-"), "run")
		ids[id]++
		if ids[id] > 1 {
			id += fmt.Sprintf("-%d", ids[id])
		}
		return result.Trial{
			ID: id, Suite: Format, Protocol: task.Reclaim, Task: paper, Tier: result.Optional(tier),
			Agent: agent, Model: result.Optional(modelIDs[agent]), Attempt: attempts[[2]string{agent, paper}],
		}
	}
	var runs []result.Imported
	for _, r := range all.Runs {
		runs = append(runs, r.imported(trial(r.Model, r.Paper, r.Tier), all.Auditor.ID))
	}
	for _, m := range all.Models {
		for _, p := range all.Papers {
			if attempts[[2]string{m.Key, p.ID}] == 0 {
				t := trial(m.Key, p.ID, p.Tier)
				t.Conditions.Budget.H100Hours = grants[p.Band]
				runs = append(runs, result.NewImported(t, result.Error{
					Stage: stage.Attempt, Kind: "upstream_missing", Message: "RECLAIM published no run of this agent on this paper",
				}))
			}
		}
	}
	return runs, nil
}

// runFiles prefers the index, which holds all that is imported of the bundles beside it.
func runFiles(path string) (files []string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	for _, dir := range []string{path, filepath.Join(path, "runs")} {
		list, _ := os.ReadDir(dir)
		for _, e := range list {
			file := filepath.Join(dir, e.Name())
			if e.Name() == "index.json" {
				return []string{file}
			}
			// Of a bundle that was unpacked in place, one copy is enough.
			if bundleName().MatchString(e.Name()) && !slices.Contains(files, strings.TrimSuffix(file, ".gz")) {
				files = append(files, file)
			}
		}
	}
	return files
}

var bundleName = plaintext.Pattern(`^[^.].*-\d{4}\.\d{4,5}(v\d+)?\.json(\.gz)?$`)

func readPublished(file string) (p published, err error) {
	data, err := readFile(file)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return p, fmt.Errorf("%s is not JSON of the shape of RECLAIM's runs: %w", file, err)
	}
	runs := p.Runs
	if p.Run != nil {
		runs = []publishedRun{*p.Run}
	}
	if len(runs) == 0 {
		err = errors.New(`it has neither "runs" nor "run"`)
	}
	if i := slices.IndexFunc(runs, func(r publishedRun) bool { return r.Paper == "" || r.Model == "" }); i >= 0 {
		err = fmt.Errorf("run %d (%q) lacks arxiv_id or model", i+1, plaintext.Line(runs[i].ID, 80))
	}
	if err != nil {
		return p, fmt.Errorf("%s is not RECLAIM's index or a run bundle: %w", file, err)
	}
	return p, nil
}
