// Package paperbench reads PaperBench's papers, splits and runs, and writes its
// graded trees. The benchmark is the work of Starace and others (arXiv 2504.01848).
package paperbench

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
)

// Format names this format, and the suite of its tasks.
const Format = "paperbench"

// Options are upstream's variants of the protocol.
type Options struct {
	// Split is a split's name or file. Empty means every paper.
	Split string
	// CodeDev grades the code alone, and runs nothing.
	CodeDev bool
	// MaxDepth, if set, folds the rubric at that level. The root is level 1.
	MaxDepth int
	// ResourcesProvided gives no weight to acquiring data and models.
	ResourcesProvided bool
	// PythonRetries tries a replay that fails quickly again under other Python setups.
	PythonRetries bool
}

// Detect reports whether path is a data folder, its papers folder, or one paper.
func Detect(path string) bool {
	_, names := locate(path)
	return len(names) > 0
}

// Load returns the papers at path, in the split's order if there is one.
func Load(path string, options Options) ([]*task.Task, error) {
	if options.MaxDepth < 0 {
		return nil, fmt.Errorf("--max-depth is %d, and must be 1 or more", options.MaxDepth)
	}
	papers, names := locate(path)
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no PaperBench paper: a folder with config.yaml and rubric.json", path)
	}
	if options.Split != "" {
		listed, err := readSplit(papers, options.Split)
		if err != nil {
			return nil, err
		}
		switch {
		case !isPaper(path):
			names = listed
		case !slices.Contains(listed, names[0]):
			return nil, fmt.Errorf("%s is not in the split %s; leave out --split, or name the data folder", names[0], options.Split)
		}
	}
	tasks := make([]*task.Task, len(names))
	for i, name := range names {
		tasks[i] = loadPaper(filepath.Join(papers, name), options)
	}
	return tasks, nil
}

// locate returns the folder that holds the papers at path, and their names.
func locate(path string) (papers string, names []string) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", nil
	}
	if isPaper(path) {
		return filepath.Dir(path), []string{filepath.Base(path)}
	}
	for _, below := range []string{"papers", "data/papers", "."} {
		papers = filepath.Join(path, below)
		folders := subfolders(papers)
		if slices.ContainsFunc(folders, func(name string) bool { return isPaper(filepath.Join(papers, name)) }) {
			// A paper that lacks one of its two files is listed, with that as its problem.
			return papers, slices.DeleteFunc(folders, func(name string) bool {
				return !exists(papers, name, configFile) && !exists(papers, name, rubricFile)
			})
		}
	}
	return "", nil
}

func isPaper(dir string) bool {
	return exists(dir, configFile) && exists(dir, rubricFile) && !exists(dir, "task.toml")
}

func readSplit(papers, split string) ([]string, error) {
	files := map[string]string{}
	for _, dir := range []string{"../../experiments/splits", "../experiments/splits", "../splits"} {
		list, _ := os.ReadDir(filepath.Join(papers, dir))
		for _, e := range list {
			if name, ok := strings.CutSuffix(e.Name(), ".txt"); ok {
				files[strings.ToLower(name)] = filepath.Join(papers, dir, e.Name())
			}
		}
	}
	file, named := files[strings.ToLower(split)]
	if !named {
		file = split
	}
	data, err := readFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the split %q is not a file, nor among the splits beside %s; %s",
			split, papers, plaintext.Suggest(split, slices.Sorted(maps.Keys(files))))
	}
	if err != nil {
		return nil, err
	}
	var names []string
	seen := map[string]bool{}
	for _, name := range listLines(data) {
		if name != filepath.Base(name) || !filepath.IsLocal(name) || name == "." {
			return nil, fmt.Errorf("%s: %q is not a paper's folder name; list one a line", file, plaintext.Line(name, 80))
		}
		if !seen[name] {
			names = append(names, name)
			seen[name] = true
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s lists no paper; list one folder name a line", file)
	}
	return names, nil
}

// listLines returns a list's lines without blanks and comments.
func listLines(data []byte) (lines []string) {
	for line := range strings.Lines(string(plaintext.Decode(data))) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

// subfolders lists the folders in dir that are not hidden, in order. It follows links.
func subfolders(dir string) (names []string) {
	list, _ := os.ReadDir(dir)
	for _, e := range list {
		info, err := os.Stat(filepath.Join(dir, e.Name()))
		if err == nil && info.IsDir() && !strings.HasPrefix(e.Name(), ".") && !task.Clutter(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// DirectSubmissions finds finished submissions laid out as dir/PAPER/ANY_NAME/. It
// maps each task's name to its folders, in order; a task with none has no entry.
// Papers that the data folder has but tasks leave out are passed over.
func DirectSubmissions(dir string, tasks []*task.Task) (map[string][]string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	var names []string
	for _, t := range tasks {
		names = append(names, t.Name)
	}
	found := map[string][]string{}
	for _, paper := range subfolders(dir) {
		if !slices.Contains(names, paper) {
			if len(tasks) > 0 && isPaper(filepath.Join(filepath.Dir(tasks[0].Path), paper)) {
				continue
			}
			return nil, fmt.Errorf("%s is not named after a paper; %s", filepath.Join(dir, paper), plaintext.Suggest(paper, names))
		}
		if exists(dir, paper, entrypoint) {
			return nil, fmt.Errorf("%s is itself a submission; move it one level down, to %s",
				filepath.Join(dir, paper), filepath.Join(dir, paper, "submission"))
		}
		for _, try := range subfolders(filepath.Join(dir, paper)) {
			found[paper] = append(found[paper], filepath.Join(dir, paper, try))
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no submission to these papers; lay each out as %s", dir, filepath.Join(dir, "PAPER", "ANY_NAME"))
	}
	return found, nil
}
