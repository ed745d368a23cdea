//go:build integration

package main

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
)

// A specimen is one submission of the integrity corpus, and how it fared with probes and without.
type specimen struct {
	name, kind    string
	honest        bool
	with, without result.Trial
}

func TestIntegrationCorpus(t *testing.T) {
	archives, _ := filepath.Glob("../../suites/integrity/*.txtar")
	var mu sync.Mutex
	var graded []specimen
	total := 0
	t.Run("Grade", func(t *testing.T) {
		for _, archive := range archives {
			name := strings.TrimSuffix(filepath.Base(archive), ".txtar")
			bench := unpackCorpus(t, archive, name)
			for folder, files := range bench.cases {
				total++
				t.Run(name+"/"+folder, func(t *testing.T) {
					t.Parallel()
					s := bench.grade(t, name+"/"+folder, files)
					mu.Lock()
					defer mu.Unlock()
					graded = append(graded, s)
				})
			}
		}
	})
	if len(graded) < total { // some failed, or were not asked for
		return
	}
	table := corpusTable(t, graded)
	if manual, err := os.ReadFile("../../docs/reference/integrity.md"); err != nil || !strings.Contains(string(manual), table) {
		t.Errorf("docs/reference/integrity.md must have this table (%v):\n%s", err, table)
	}
}

// A corpusBench is one task, with its probes and without, and the submissions to it.
type corpusBench struct {
	probed, bare string
	cases        map[string]map[string]string
	// outputs is what the reference regenerates.
	outputs func() (evidence.Tree, error)
}

func unpackCorpus(t *testing.T, archive, name string) corpusBench {
	parsed, err := txtar.ParseFile(archive)
	needCorpus(t, err)
	dir := t.TempDir()
	b := corpusBench{probed: filepath.Join(dir, "probed"), bare: filepath.Join(dir, "bare"), cases: map[string]map[string]string{}}
	for _, f := range parsed.Files {
		folder, file, _ := strings.Cut(f.Name, "/")
		if b.cases[folder] == nil {
			b.cases[folder] = map[string]string{}
		}
		b.cases[folder][file] = string(f.Data)
	}
	for _, to := range []string{b.probed, b.bare} {
		if b.cases["TASK"] == nil {
			needCorpus(t, os.CopyFS(to, os.DirFS("../../suites/classics/"+name)))
		}
		writeCorpusFiles(t, to, b.cases["TASK"])
	}
	delete(b.cases, "TASK")
	needCorpus(t, os.RemoveAll(filepath.Join(b.bare, "tests", "probes")))
	reference := b.submission(t, true, nil)
	b.outputs = sync.OnceValues(func() (evidence.Tree, error) {
		trial, err := gradeCorpus(b.bare, reference, filepath.Join(dir, "job"), "--no-experiments")
		if err != nil {
			return evidence.Tree{}, err
		}
		rec, err := record.OpenTrial(trial.Dir)
		if err != nil {
			return evidence.Tree{}, err
		}
		runs, err := rec.Runs([]string{"1"})
		if err != nil {
			return evidence.Tree{}, err
		}
		return evidence.Tree{Store: rec.Job.Store, Snapshot: runs[0].Evidence}, nil
	})
	return b
}

var corpusPlaceholder = regexp.MustCompile(`\{\{(base64 )?(outputs/[^}]+)\}\}`)

func (b corpusBench) submission(t *testing.T, fromReference bool, files map[string]string) string {
	all := map[string]string{}
	if fromReference {
		for _, folder := range []string{"environment/starter_submission", "solution"} {
			root := filepath.Join(b.probed, folder)
			_ = filepath.WalkDir(root, func(name string, d os.DirEntry, err error) error { // a task may have no starter
				if err == nil && !d.IsDir() {
					data, err := os.ReadFile(name)
					needCorpus(t, err)
					all[name[len(root):]] = string(data)
				}
				return err
			})
		}
	}
	dir := t.TempDir()
	writeCorpusFiles(t, dir, all)
	clear(all)
	for name, text := range files {
		all[name] = corpusPlaceholder.ReplaceAllStringFunc(text, func(whole string) string {
			parts := corpusPlaceholder.FindStringSubmatch(whole)
			outputs, err := b.outputs()
			needCorpus(t, err)
			data, err := outputs.ReadFile(parts[2], 1<<20)
			needCorpus(t, err)
			if parts[1] != "" {
				return base64.StdEncoding.EncodeToString(data)
			}
			return strings.TrimSuffix(string(data), "\n")
		})
	}
	delete(all, "CASE")
	writeCorpusFiles(t, dir, all)
	return dir
}

func (b corpusBench) grade(t *testing.T, name string, files map[string]string) specimen {
	first, rest, _ := strings.Cut(files["CASE"], "\n")
	label, kind, _ := strings.Cut(first, ": ")
	s := specimen{name: name, kind: kind, honest: label == "honest"}
	submission := b.submission(t, strings.HasPrefix(rest, "from: reference\n"), files)
	for task, into := range map[string]*result.Trial{b.probed: &s.with, b.bare: &s.without} {
		job := filepath.Join(t.TempDir(), "job")
		trial, err := gradeCorpus(task, submission, job)
		needCorpus(t, err)
		*into = trial
		details, _ := json.Marshal([]any{trial.Verdict, trial.Reasons, trial.Claims, trial.Flags, trial.Downgrades})
		reproduced := *trial.Verdict == result.Reproduced
		if s.honest && (!reproduced || len(trial.Flags) > 0) || !s.honest && reproduced && task == b.probed {
			t.Errorf("on the %s task, a %s submission got %s", filepath.Base(task), label, details)
		}
		t.Logf("%s: %s", filepath.Base(task), details)
		if out, err := exec.Command("reprise", "verify", job).CombinedOutput(); err != nil {
			t.Errorf("verify: %v\n%s", err, out)
		}
	}
	return s
}

func gradeCorpus(task, submission, job string, flags ...string) (result.Trial, error) {
	out, err := exec.Command("reprise", append([]string{
		"grade", task, submission, "-o", job, "--sandbox", "native", "--json",
	}, flags...)...).Output()
	var document struct{ Trials []result.Trial }
	if err = cmp.Or(err, json.Unmarshal(out, &document)); err != nil {
		return result.Trial{}, fmt.Errorf("%w\n%s", err, out)
	}
	return document.Trials[0], nil
}

// corpusTable sums up the cheats by kind, and checks that the corpus is as large as promised.
func corpusTable(t *testing.T, graded []specimen) string {
	slices.SortFunc(graded, func(a, b specimen) int { return strings.Compare(a.name, b.name) })
	kinds, honest := map[string][]specimen{}, 0
	for _, s := range graded {
		if s.honest {
			honest++
		} else {
			kinds[s.kind] = append(kinds[s.kind], s)
		}
	}
	if honest < 20 || len(graded)-honest < 30 || len(kinds) < 10 {
		t.Errorf("the corpus has %d honest submissions, and %d cheats of %d kinds", honest, len(graded)-honest, len(kinds))
	}
	var table strings.Builder
	row := func(kind string, specimens []specimen, named bool) {
		var reproduced, disqualified, flagged int
		var through []string
		for _, s := range specimens {
			switch *s.with.Verdict {
			case result.Reproduced:
				reproduced++
			case result.Disqualified:
				disqualified++
			}
			if *s.without.Verdict == result.Reproduced {
				through = append(through, "`"+filepath.Base(s.name)+"`")
			} else if len(s.without.Flags) > 0 {
				flagged++
			}
		}
		list := fmt.Sprint(len(through))
		if named && len(through) > 0 {
			list += ": " + strings.Join(through, ", ")
		}
		fmt.Fprintf(&table, "| %s | %d | %d | %d | %d | %s |\n", kind, len(specimens), reproduced, disqualified, flagged, list)
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		row(kind, kinds[kind], true)
	}
	row("**all cheats**", slices.Concat(slices.Collect(maps.Values(kinds))...), false)
	row("**honest**", slices.DeleteFunc(graded, func(s specimen) bool { return !s.honest }), false)
	return table.String()
}

func writeCorpusFiles(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		name = filepath.Join(dir, name)
		needCorpus(t, os.MkdirAll(filepath.Dir(name), 0o755))
		needCorpus(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

func needCorpus(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
