package paperbench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
)

const (
	gradeFile = "grade.json"
	// oldGradeFile is its name in the layout of April 2025.
	oldGradeFile = "pb_result.json"
	groupInfix   = "_run-group_"
	unknownAgent = "unknown"
)

var (
	runName    = regexp.MustCompile(`^(.+)_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	outputName = regexp.MustCompile(`(^|_)grader_output(_(\d+))?\.json$`)
	unsafeInID = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// DetectRuns reports whether path is a grader output, a grade file, a run's
// folder, a run group, or a folder of groups.
func DetectRuns(path string) bool {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return len(findRuns(path, 2)) > 0
	}
	data, _ := readFile(path)
	return bytes.Contains(data, []byte(`"graded_task_tree"`)) || bytes.Contains(data, []byte(`"paperbench_result"`))
}

// Import reads the runs at path. A run that cannot be read becomes an unscored
// trial, so that it stays in the denominator; only a lone file is an error.
func Import(path string) ([]result.Imported, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	var runs []result.Imported
	if info.IsDir() {
		for _, dir := range findRuns(path, 2) {
			r := run{dir: dir}
			r.fault = r.readFolder()
			runs = append(runs, r.imported())
		}
	} else {
		r := run{dir: filepath.Dir(path)}
		if filepath.Base(filepath.Dir(r.dir)) == "submissions" {
			r.dir = filepath.Dir(filepath.Dir(r.dir))
		}
		if err := r.readLone(path); err != nil {
			return nil, err
		}
		runs = append(runs, r.imported())
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("%s holds no PaperBench run; name a run's folder, a run group, the folder of groups, or a grader output",
			path)
	}
	fillInRuns(runs)
	return runs, nil
}

// fillInRuns fills in what depends on the other runs: attempt numbers, unique
// ids, and the protocol of a run that does not state it.
func fillInRuns(runs []result.Imported) {
	protocols := map[string]task.Protocol{}
	attempts := map[string]int{}
	ids := map[string]int{}
	for _, r := range runs {
		if r.Trial.Protocol.Name != "" {
			protocols[r.Trial.Agent] = r.Trial.Protocol
		}
	}
	for i := range runs {
		t := &runs[i].Trial
		t.Protocol = cmp.Or(t.Protocol, protocols[t.Agent], task.PaperBench)
		cell := strings.Join([]string{t.Protocol.Name, t.Agent, result.OrEmpty(t.Model), t.Task}, "\x00")
		attempts[cell]++
		t.Attempt = attempts[cell]
		ids[t.ID]++
		if ids[t.ID] > 1 {
			t.ID += fmt.Sprintf("-%d", ids[t.ID])
		}
	}
}

func findRuns(dir string, levels int) (runs []string) {
	if isRun(dir) {
		return []string{dir}
	}
	if levels > 0 {
		for _, name := range subfolders(dir) {
			runs = append(runs, findRuns(filepath.Join(dir, name), levels-1)...)
		}
	}
	return runs
}

func isRun(dir string) bool {
	dir, _ = filepath.Abs(dir)
	if runName.MatchString(filepath.Base(dir)) {
		// A run that died at once has left nothing but its folder.
		return exists(dir, "status.json") || exists(dir, gradeFile) || exists(dir, oldGradeFile) ||
			strings.Contains(filepath.Base(filepath.Dir(dir)), groupInfix) || newestOutput(dir) != ""
	}
	return exists(dir, oldGradeFile) || newestOutput(dir) != "" || exists(dir, gradeFile) && DetectRuns(filepath.Join(dir, gradeFile))
}

// newestOutput finds the last grading of the last snapshot that has one. Snapshots are named by their time.
func newestOutput(dir string) string {
	type output struct{ file, snapshot, number string }
	var found []output
	folders := []string{dir}
	for _, name := range subfolders(filepath.Join(dir, "submissions")) {
		folders = append(folders, filepath.Join(dir, "submissions", name))
	}
	for _, folder := range folders {
		list, _ := os.ReadDir(folder)
		for _, e := range list {
			if m := outputName.FindStringSubmatch(e.Name()); m != nil {
				file := filepath.Join(folder, e.Name())
				found = append(found, output{file, strings.TrimSuffix(file, m[0]), fmt.Sprintf("%09s", m[3])})
			}
		}
	}
	if len(found) == 0 {
		return ""
	}
	return slices.MaxFunc(found, func(a, b output) int {
		return cmp.Or(cmp.Compare(a.snapshot, b.snapshot), cmp.Compare(a.number, b.number))
	}).file
}

func (r *run) readFolder() error {
	var metadata struct {
		Seconds float64 `json:"runtime_in_seconds"`
		Error   string  `json:"error_msg"`
	}
	// The metadata only adds detail, so a run stands without it.
	_ = readJSON(filepath.Join(r.dir, "metadata.json"), &metadata)
	r.seconds = metadata.Seconds
	r.rolloutError = metadata.Error

	for _, name := range []string{gradeFile, oldGradeFile} {
		file := filepath.Join(r.dir, name)
		err := readJSON(file, &r.grade)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case r.grade.Result == nil:
			return fmt.Errorf("%s has no paperbench_result", file)
		case r.grade.Result.Output != nil || r.grade.Result.violations() != nil:
			return r.setOutput(r.grade.Result.Output, name)
		}
	}
	if file := newestOutput(r.dir); file != "" {
		var output graderOutput
		if err := readJSON(file, &output); err != nil {
			return err
		}
		return r.setOutput(&output, file)
	}
	return nil
}

func (r *run) readLone(file string) error {
	var either struct {
		gradeRecord
		graderOutput
	}
	if err := readJSON(file, &either); err != nil {
		return err
	}
	r.grade = either.gradeRecord
	if r.grade.Result != nil {
		return r.setOutput(r.grade.Result.Output, file)
	}
	return r.setOutput(&either.graderOutput, file)
}

// setOutput accepts the run's grader output, if it has one.
func (r *run) setOutput(output *graderOutput, file string) (err error) {
	switch {
	case output == nil:
		return nil
	case output.Tree == nil:
		return fmt.Errorf("%s has no graded_task_tree", file)
	}
	if r.tree, err = output.Tree.graded(); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	r.output = output
	return nil
}

func readJSON(file string, into any) error {
	data, err := readFile(file)
	if err != nil {
		return err
	}
	if err := decode(data, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
