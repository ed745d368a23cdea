package harbor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/downgrade"
)

// Limits on what is imported.
const (
	maxRecordBytes = 256 << 20
	searchDepth    = 3
)

// A Reviewer reads what else a task's verifier logged. See task.Verifier.
type Reviewer func(taskName string, logs evidence.Tree, reward *float64) (task.Review, error)

// DetectRuns reports whether a path is or holds Harbor's trials, or ATIF trajectories.
func DetectRuns(source string) bool { return len(findRuns(source, searchDepth)) > 0 }

// findRuns lists the folders of trials, and the trajectories that belong to none.
func findRuns(source string, depth int) (found []string) {
	entries, err := os.ReadDir(source)
	switch {
	case err != nil && filepath.Base(source) == resultFile:
		return findRuns(filepath.Dir(source), 1)
	case err != nil && fileContains(source, `"ATIF-v`), fileContains(filepath.Join(source, resultFile), `"trial_name"`, `"task_name"`),
		fileContains(filepath.Join(source, configFile), `"trial_name"`, `"task"`):
		return []string{source}
	}
	for _, e := range entries {
		if depth > 0 && (e.IsDir() || strings.HasSuffix(e.Name(), ".json") && e.Name() != resultFile) {
			found = append(found, findRuns(filepath.Join(source, e.Name()), depth-1)...)
		}
	}
	return found
}

// fileContains reports whether the start or the end of a file has all the words. A job's own files have no such keys.
func fileContains(name string, words ...string) bool {
	f, err := evidence.OpenRegular(name)
	if err != nil {
		return false
	}
	defer f.Close()
	const window = 16 << 10
	text, _ := io.ReadAll(io.LimitReader(f, window))
	if _, err := f.Seek(-window, io.SeekEnd); err == nil {
		end, _ := io.ReadAll(f)
		text = append(text, end...)
	}
	has := func(word string) bool { return strings.Contains(string(text), word) }
	return !has(`"n_total_trials"`) && !slices.ContainsFunc(words, func(word string) bool { return !has(word) })
}

func readJSON(name string, v any) error {
	f, err := evidence.OpenRegular(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > maxRecordBytes {
		return fmt.Errorf("%s is larger than the limit of %d MiB", name, maxRecordBytes>>20)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxRecordBytes))
	if err = cmp.Or(err, json.Unmarshal(plaintext.Decode(data), v)); err != nil {
		return fmt.Errorf("%s is damaged: %w; restore it, or move it away", name, err)
	}
	return nil
}

// Import reads a job, a folder of jobs, a trial, or trajectories.
func Import(source string, review Reviewer) (runs []result.Imported, err error) {
	attempts := map[[4]string]int{}
	for _, found := range findRuns(source, searchDepth) {
		var run result.Imported
		if info, statErr := os.Stat(found); statErr == nil && info.IsDir() {
			run, err = importTrial(found, review)
		} else {
			run, err = importTrajectory(found)
		}
		if err != nil {
			return nil, err
		}
		t := &run.Trial
		key := [4]string{t.Suite, t.Task, t.Agent, result.OrEmpty(t.Model)}
		attempts[key]++
		t.Attempt = attempts[key]
		t.Protocol = task.Harbor
		runs = append(runs, run)
	}
	return runs, nil
}

// readTrajectory reads a trajectory, together with the files that continue it.
func readTrajectory(name string) (*trajectory, error) {
	const mostFiles = 1000
	var whole *trajectory
	for files := 0; name != ""; files++ {
		if files == mostFiles {
			return nil, fmt.Errorf("%s continues a trajectory of more than %d files; see whether they name each other in a circle",
				name, mostFiles)
		}
		t := new(trajectory)
		if err := readJSON(name, t); whole != nil && errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(cmp.Or(t.Version, atifVersion), "ATIF-v1.") || len(t.Steps) == 0 || slices.Contains(t.Steps, nil) {
			return nil, fmt.Errorf("%s is not a trajectory of ATIF version 1 with at least one step", name)
		}
		if whole != nil {
			t.Steps = append(whole.Steps, slices.DeleteFunc(t.Steps, func(s *atifStep) bool { return s.Copied })...)
		}
		next := filepath.Join(filepath.Dir(name), t.Continued)
		whole = t
		if !filepath.IsLocal(t.Continued) || next == name {
			next = ""
		}
		name = next
	}
	return whole, nil
}

func importTrajectory(name string) (result.Imported, error) {
	t, err := readTrajectory(name)
	if err != nil {
		return result.Imported{}, err
	}
	run := result.NewImported(result.Trial{
		ID:         t.Session,
		Suite:      adhoc,
		Task:       strings.TrimSuffix(filepath.Base(name), ".json"),
		Agent:      t.Agent.Name,
		Model:      result.Optional(t.Agent.Model),
		Spent:      t.spent(),
		Conditions: result.Conditions{AgentVersion: t.Agent.Version},
	}, result.Error{Stage: stage.Verify, Kind: "not_verified", Message: "a trajectory alone has no reward"})
	run.Trace = t.toTrace()
	return run, nil
}

// importTrial reads one of Harbor's trial folders.
func importTrial(dir string, review Reviewer) (run result.Imported, err error) {
	var in trialResult
	fault := result.Error{Stage: stage.Verify, Kind: "no_reward", Message: "Harbor recorded no reward"}
	err = readJSON(filepath.Join(dir, resultFile), &in)
	if errors.Is(err, fs.ErrNotExist) {
		fault = result.Error{Stage: stage.Attempt, Kind: "unfinished", Message: "Harbor did not finish the trial"}
		err = readUnfinished(dir, &in)
	}
	if err != nil {
		return run, err
	}
	if e := in.Exception; e != nil {
		fault.Kind = plaintext.Line(e.Type, 80)
		fault.Message = plaintext.Line(e.Message, 600)
	}
	run = result.NewImported(in.summary(), fault)
	importSteps(&run, dir, in.Steps)
	found, err := in.verification()
	if err != nil {
		run.Trial.Error.Kind = "invalid_reward"
		run.Trial.Error.Message = "Harbor's reward cannot be used: " + plaintext.Line(err.Error(), 200)
	}
	reviewed, err := reviewLogs(filepath.Join(dir, "verifier"), func(logs evidence.Tree) (task.Review, error) {
		return review(in.Task, logs, found.Reward)
	})
	if reviewed.Withheld != "" {
		run.Trial.Error.Kind = reviewed.Withheld
		run.Trial.Error.Message = reviewed.Why
	} else if found.Reward != nil {
		run.Trial.AddDowngrades(found.Caveats()...)
		run.Apply(&result.Grade{Time: parseTime(in.Finished), Verification: found, Protocol: task.Harbor})
	}
	return run, err
}

// importSteps adds the trajectories of a trial and its steps to run, with a downgrade for each reward or trajectory that is lacking.
func importSteps(run *result.Imported, dir string, steps []stepResult) {
	folders := []string{"."}
	for _, step := range steps {
		if filepath.IsLocal(step.Name) {
			folders = append(folders, path.Join("steps", step.Name))
		}
		if step.Verdict == nil {
			run.Trial.AddDowngrades(downgrade.New(downgrade.ImportIncomplete, "Step %q has no reward, and Harbor left it out.", step.Name))
		}
	}
	for _, folder := range folders {
		t, err := readTrajectory(filepath.Join(dir, folder, trajectoryFile))
		switch {
		case err == nil:
			run.Trace = append(run.Trace, t.toTrace()...)
			run.Trial.Spent.ModelCalls += t.spent().ModelCalls
		case !errors.Is(err, fs.ErrNotExist):
			reason := plaintext.Line(err.Error(), 300)
			run.Trial.AddDowngrades(downgrade.New(downgrade.ImportIncomplete, "Its trajectory was not imported: %s.", reason))
		}
	}
}

// verification returns the trial's rewards. Its Reward is nil if there are none, or if an error says why they cannot be used.
func (in *trialResult) verification() (*result.Verification, error) {
	found := &result.Verification{}
	if in.Verdict == nil || len(in.Verdict.Rewards) == 0 {
		return found, nil
	}
	found.Rewards = map[string]float64{}
	var notANumber error
	for key, x := range in.Verdict.Rewards {
		found.Rewards[key] = *cmp.Or(x, new(math.NaN()))
		if x == nil {
			notANumber = fmt.Errorf("%s is not a number", key)
		}
	}
	score, outOfRange := result.RewardScore(found.Rewards)
	if err := cmp.Or(notANumber, outOfRange); err != nil {
		return found, err
	}
	found.Reward = &score
	return found, nil
}

// readUnfinished names a trial from its settings, so that it still counts as planned.
func readUnfinished(dir string, in *trialResult) error {
	var config struct {
		Name string `json:"trial_name"`
		Task struct {
			Path, Name string
			Source     *string
		}
		Agent struct {
			Name  string
			Model string `json:"model_name"`
		}
	}
	err := readJSON(filepath.Join(dir, configFile), &config)
	in.Name = config.Name
	in.Task = cmp.Or(config.Task.Name, path.Base(config.Task.Path))
	in.Source = config.Task.Source
	in.Agent.Name = cmp.Or(config.Agent.Name, "oracle")
	if config.Agent.Model != "" {
		in.Agent.Model = &modelInfo{Name: config.Agent.Model}
	}
	return err
}

func (in *trialResult) summary() result.Trial {
	t := result.Trial{
		ID: in.Name, Suite: cmp.Or(result.OrEmpty(in.Source), adhoc), Protocol: task.Harbor, Task: in.Task, Agent: in.Agent.Name,
		Spent: in.Usage.spent(), Conditions: result.Conditions{AgentVersion: in.Agent.Version},
	}
	if m := in.Agent.Model; m != nil {
		t.Model = result.Optional(strings.TrimPrefix(m.Provider+"/"+m.Name, "/"))
	}
	if in.Usage == nil && len(in.Steps) > 0 {
		t.Spent = budget.Nothing()
		for _, step := range in.Steps {
			t.Spent = t.Spent.Plus(step.Usage.spent())
		}
	}
	t.Spent.Seconds = seconds(in.Worked.span())
	for _, step := range in.Steps {
		t.Spent.Seconds += seconds(step.Worked.span())
	}
	if at := parseTime(in.Finished); !at.IsZero() {
		t.Finished = &at
	}
	if in.Exception != nil && in.Exception.Type == agentTimeout {
		t.Ending = new(result.OutOf(budget.Time))
	}
	return t
}

// reviewLogs freezes the small JSON files of a verifier's folder, in order to read them as any evidence is read.
func reviewLogs(dir string, review func(evidence.Tree) (task.Review, error)) (task.Review, error) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return task.Review{}, nil
	}
	scratch, err := os.MkdirTemp("", "reprise-import-")
	if err != nil {
		return task.Review{}, err
	}
	defer func() { _ = evidence.RemoveAll(scratch) }()
	logs := evidence.Tree{Store: evidence.NewStore(scratch)}
	logs.Snapshot, err = logs.Store.Freeze(context.Background(), dir, evidence.Live, func(name string, regularFile bool) bool {
		return name == "private" || regularFile && path.Ext(name) == ".json"
	})
	if err != nil {
		return task.Review{}, err
	}
	return review(logs)
}
