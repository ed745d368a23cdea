// Package reclaim reads RECLAIM's split files and published runs. The benchmark
// is the work of its authors (github.com/mithils3/reclaim).
package reclaim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// Format names this format, and the suite of its tasks.
const Format = "reclaim"

// maxFileBytes bounds every file that is parsed, after decompression. The published index has 1.3 MB.
const maxFileBytes = 256 << 20

// maxRows is a thousand times the published split.
const maxRows = 100_000

// Options choose rows, and add to them.
type Options struct {
	// Split is eval (or test), or dev (or validation). Empty means every row.
	Split string
	// Papers is a folder with a folder or a file for each paper, named by arXiv id.
	Papers string
	// Overrides is a TOML file that pins targets.
	Overrides string
	// Replay adds a clean, offline replay.
	Replay bool
}

var arxivID = plaintext.Pattern(`^\d{4}\.\d{4,5}(v\d+)?$`)

// IsID reports whether a row can be named so.
func IsID(name string) bool { return arxivID().MatchString(name) }

// A row is one line of a split file, less the fields that nobody is shown.
type row struct {
	ID            string              `json:"custom_id"`
	Split         string              `json:"split"`
	Tier          string              `json:"tier"`
	SelectionBand string              `json:"selection_band"`
	Band          string              `json:"h100_band"`
	Hours         *float64            `json:"audited_h100_hours"`
	Claim         string              `json:"central_claim"`
	ClaimEvidence string              `json:"claim_evidence"`
	Kind          string              `json:"paper_kind"`
	Experiment    string              `json:"mre_config"`
	Links         map[string][]string `json:"verified_links"`
	Signals       map[string]signal   `json:"signals"`
	Target        target              `json:"match_target"`
	// A curated row has its target typed, and names its drafter until a person accepts it.
	Typed     *claim.Bar `json:"typed_target,omitempty"`
	DraftedBy string     `json:"drafted_by,omitempty"`

	line []byte
}

type signal struct {
	Value        bool   `json:"value"`
	Verification string `json:"verification"`
	Evidence     string `json:"evidence"`
}

type target struct {
	Config string `json:"config"`
	Metric string `json:"metric"`
	Value  text   `json:"value"`
	Scope  string `json:"scope"`
	Kind   string `json:"match_bar_kind"`
}

// text is a string that may have been written as a bare number.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var number json.Number
	if !bytes.HasPrefix(data, []byte(`"`)) && json.Unmarshal(data, &number) == nil {
		*t = text(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// Detect reports whether path is a split file, or is named like one and cannot be read, which Load then explains.
func Detect(path string) bool {
	if !strings.EqualFold(filepath.Ext(path), ".jsonl") {
		return false
	}
	data, err := readFile(path)
	return err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Contains(data, []byte(`"custom_id"`))
}

// Load returns a task for each row. It uses no network.
func Load(file string, options Options) ([]*task.Task, error) {
	for _, path := range []*string{&file, &options.Papers, &options.Overrides} {
		if *path != "" {
			var err error
			if *path, err = filepath.Abs(*path); err != nil {
				return nil, err
			}
		}
	}
	rows, err := readRows(file)
	if err != nil {
		return nil, err
	}
	pinned, err := readOverrides(options.Overrides, rows)
	if err != nil {
		return nil, err
	}
	if options.Papers != "" {
		if _, err := os.ReadDir(options.Papers); err != nil {
			return nil, fmt.Errorf("--papers must name a folder: %w", err)
		}
	}
	var tasks []*task.Task
	splits := map[string]bool{}
	for _, r := range rows {
		if r.Split != "" {
			splits[SplitName(r.Split)] = true
		}
		if options.Split == "" || SplitName(r.Split) == SplitName(options.Split) {
			tasks = append(tasks, r.task(file, pinned[r.ID], options))
		}
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("%s has no row in the split %q; %s", file, options.Split,
			plaintext.Suggest(options.Split, slices.Sorted(maps.Keys(splits))))
	}
	return tasks, nil
}

// SplitName reads a split's name in any of upstream's spellings.
func SplitName(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	switch name {
	case "test":
		return "eval"
	case "validation":
		return "dev"
	}
	return name
}

// Lines returns a split file's rows as they are written, by id.
func Lines(file string) (map[string][]byte, error) {
	rows, err := readRows(file)
	lines := map[string][]byte{}
	for _, r := range rows {
		lines[r.ID] = r.line
	}
	return lines, err
}

func readRows(file string) ([]row, error) {
	data, err := readFile(file)
	if err != nil {
		return nil, err
	}
	var rows []row
	lineOf, number := map[string]int{}, 0
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		r := row{line: bytes.TrimPrefix(line, []byte("\uFEFF"))} // files that were joined keep their marks
		err := datafile.Unmarshal(r.line, &r)
		r.ID = strings.TrimSpace(r.ID)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: line %d is not a RECLAIM row, which is one JSON object on one line: %w", file, number, err)
		case !arxivID().MatchString(r.ID):
			return nil, fmt.Errorf("%s: line %d: custom_id %q is not an arXiv id such as 2505.11483",
				file, number, plaintext.Line(r.ID, 60))
		case len(rows) == maxRows:
			return nil, fmt.Errorf("%s has more than %d rows; split it", file, maxRows)
		case lineOf[r.ID] > 0:
			return nil, fmt.Errorf("%s: lines %d and %d are both %s; remove one", file, lineOf[r.ID], number, r.ID)
		}
		rows = append(rows, r)
		lineOf[r.ID] = number
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s has no rows", file)
	}
	return rows, nil
}

// readFile reads a regular file of bounded size as text, unpacking it if it is gzipped.
func readFile(name string) ([]byte, error) {
	stored, err := fields.ReadBytes(name, maxFileBytes)
	if err != nil {
		return nil, err
	}
	r, err := datafile.Gunzip(bytes.NewReader(stored))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(data) > maxFileBytes:
		return nil, fmt.Errorf("%s unpacks to more than the limit of %d MiB", name, maxFileBytes>>20)
	}
	if data, err = plaintext.Text(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
