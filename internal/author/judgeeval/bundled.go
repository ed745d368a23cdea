package judgeeval

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/stage/judge"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// An exampleSet is the leaves and the planted faults for one task.
type exampleSet struct {
	Leaves []struct {
		ID, Category, Requirement string
		// Check is hidden from the judge. It confirms the label on the replay.
		Check string
	}
	Faults []variant
}

// A variant is the reference solution with some edits.
type variant struct {
	Name  string
	Edits []edit
	// Fails and Fakes name the leaves that are not met. The output of a faked one looks right.
	Fails, Fakes []string
	empty        bool
}

// An edit replaces Old, or else appends to each file that matches, or else makes the file.
type edit struct{ File, Old, New string }

// Bundled builds examples from the sheets in set and the reference solutions of the classics.
func Bundled(set fs.FS, classics []*task.Task) (examples []Example, err error) {
	var shared struct{ Controls []variant }
	if err := decode(set, "controls.toml", &shared); err != nil {
		return nil, err
	}
	for _, t := range classics {
		name := path.Base(t.Name)
		if _, err := fs.Stat(set, name+".toml"); err != nil {
			continue
		}
		var s exampleSet
		if err := decode(set, name+".toml", &s); err != nil {
			return nil, err
		}
		variants := slices.Concat([]variant{{Name: "correct"}}, s.Faults, []variant{{Name: "empty", empty: true}})
		for _, control := range shared.Controls {
			v := s.Faults[0]
			v.Name = control.Name
			v.Edits = slices.Concat(v.Edits, control.Edits)
			variants = append(variants, v)
		}
		for _, v := range variants {
			examples = append(examples, s.example(name+"/"+v.Name, *t, v))
		}
	}
	return examples, nil
}

func decode(set fs.FS, name string, into any) error {
	data, err := fs.ReadFile(set, name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s exampleSet) example(name string, t task.Task, v variant) Example {
	t.Rubric = &rubric.Node{ID: "root", Requirements: "The paper's result is reproduced.", Weight: 1}
	oracle := &rubric.Node{}
	for _, leaf := range s.Leaves {
		t.Rubric.Children = append(t.Rubric.Children, &rubric.Node{
			ID:           leaf.ID,
			Requirements: leaf.Requirement,
			Category:     leaf.Category,
			Weight:       1,
		})
		oracle.Children = append(oracle.Children, &rubric.Node{ID: leaf.ID, Check: leaf.Check})
	}
	e := Example{Name: name, Task: &t, Labels: map[string]rubric.Verdict{}}
	looksMet := func(id string) bool { return !v.empty && !slices.Contains(v.Fails, id) }
	for _, leaf := range t.Rubric.Leaves() {
		e.Labels[leaf.Position] = rubric.Decided(rubric.ByRule, looksMet(leaf.ID) && !slices.Contains(v.Fakes, leaf.ID), "")
	}
	e.freeze = func(ctx context.Context, store *evidence.Store) (judge.Case, error) {
		submission, err := v.build(ctx, store, t.Solution)
		return judge.Case{Submission: submission}, err
	}
	e.confirm = func(ctx context.Context, store *evidence.Store, run result.Run) error {
		found, err := codegrade.Checker{Store: store}.Grade(ctx, nil, oracle, []result.Run{run})
		if err != nil {
			return err
		}
		for _, leaf := range oracle.Leaves() {
			if got, checked := found.Leaves[leaf.Position]; checked && (*got.Score == 1) != looksMet(leaf.ID) {
				return fmt.Errorf("the replay does not bear out the label of leaf %s (%s); the sandbox needs bash and Python 3.8 or later",
					leaf.ID, strings.TrimSpace(got.Reason+" "+run.Failure()))
			}
		}
		return nil
	}
	return e
}

// build stores the solution with the variant's edits.
func (v variant) build(ctx context.Context, store *evidence.Store, solution string) (evidence.Snapshot, error) {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(solution), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && task.Clutter(name) && d.IsDir() {
			return fs.SkipDir
		}
		if err != nil || d.IsDir() || v.empty {
			return err
		}
		data, err := fs.ReadFile(os.DirFS(solution), name)
		files[name] = string(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, e := range v.Edits {
		if err := e.apply(files); err != nil {
			return nil, err
		}
	}
	snapshot := evidence.Snapshot{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sum, size, err := store.Put(ctx, strings.NewReader(files[name]))
		if err != nil {
			return nil, err
		}
		snapshot = append(snapshot, evidence.Entry{Path: name, Type: evidence.File, Size: size, SHA256: sum})
	}
	return snapshot, nil
}

func (e edit) apply(files map[string]string) error {
	if e.Old != "" {
		if n := strings.Count(files[e.File], e.Old); n != 1 {
			return fmt.Errorf("%s has %q %d times, and an edit needs it once", e.File, e.Old, n)
		}
		files[e.File] = strings.Replace(files[e.File], e.Old, e.New, 1)
		return nil
	}
	matched := false
	for name := range files {
		if ok, _ := path.Match(e.File, name); ok {
			files[name] += e.New
			matched = true
		}
	}
	if !matched {
		files[e.File] = e.New
	}
	return nil
}
