package scaffold

import (
	"bytes"
	"context"
	"encoding/base64"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/author/workflow"
	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/datafile/compare"
	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/datafile/figure"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// referenceDir, under tests/, holds the copies of the committed results.
const referenceDir = "expected"

// A Result is a committed file, and where the code writes it again.
type Result struct {
	Committed string
	// Regenerated is a path, or claim.Stdout.
	Regenerated string
	Kind        claim.Kind
	// SignOffDifferences is the claim's key of that name.
	SignOffDifferences bool
	// picture is the content of a picture that is committed inside a notebook or a report. Committed is then a name that no file has.
	picture []byte
}

// Content returns the committed result.
func (r Result) Content(repo *repository.Repository) ([]byte, error) {
	if r.picture != nil {
		return r.picture, nil
	}
	return repo.Bytes(r.Committed, compare.MaxFileBytes)
}

// NewResult returns the result of a committed file, or else why it cannot be compared.
func NewResult(r *repository.Repository, committed, regenerated string) (result Result, whyNot string) {
	result = Result{Committed: committed, Regenerated: regenerated}
	isReport := IsTypesetReport(r, committed)
	var content []byte
	if isReport || compare.MayRead(committed) {
		var err error
		if content, err = r.Bytes(committed, compare.MaxFileBytes); err != nil {
			return Result{}, err.Error()
		}
	}
	if !isReport {
		result.Kind, whyNot = compare.KindOf(committed, content)
		return result, whyNot
	}
	result.Kind = claim.File
	if _, err := compare.ReadReference(context.Background(), result.Kind, committed, content); err != nil {
		return result, "only what its code prints can be compared, and " + err.Error()
	}
	return result, ""
}

// IsTypesetReport reports whether a committed file is a PDF or Word file that was rendered from a document.
func IsTypesetReport(r *repository.Repository, name string) bool {
	return compare.IsTypeset(name) && slices.ContainsFunc(r.Files, func(document string) bool {
		return slices.Contains(workflow.Renderings(r, document), name)
	})
}

var globCharacter = plaintext.Pattern(`[][{}*\\\x{FFFD}]`)

var digit = plaintext.Pattern(`\d`)

// Pattern returns the glob that stands for a path in a task. If the run has put its date in the path, the next run's may differ.
func Pattern(name string) string {
	today := time.Now().UTC()
	name = repository.TimeStamp().ReplaceAllStringFunc(plaintext.Valid(name), func(stamp string) string {
		digits := strings.Join(digit().FindAllString(stamp, -1), "")
		isOf := func(day time.Time) bool { return strings.HasPrefix(digits, day.Format("20060102")) }
		if isOf(today) || isOf(today.AddDate(0, 0, -1)) {
			return digit().ReplaceAllString(stamp, "?")
		}
		return stamp
	})
	return globCharacter().ReplaceAllString(name, "?")
}

func (r Result) write(w *fields.Writer) {
	w.Header("[[claims]]")
	w.Set("id", r.Committed)
	w.Set("kind", string(r.Kind))
	w.Set("measure", Pattern(r.Regenerated))
	w.Set("reference", path.Join(referenceDir, plaintext.Valid(r.Committed)))
	if r.SignOffDifferences {
		w.Set("sign_off_differences", true)
	}
}

func (f *Folder) writeReferences(p *Plan) error {
	for _, r := range p.Results {
		content, err := r.Content(p.repository)
		if err != nil {
			return err
		}
		if err := record.WriteFile(f.path(path.Join("tests", referenceDir, plaintext.Valid(r.Committed))), content); err != nil {
			return err
		}
	}
	return nil
}

// WritePaperTables gives the task the paper's tables, in Markdown, to look for among the outputs.
func (f *Folder) WritePaperTables(tables string) error {
	return f.write("tests/"+task.PaperTablesFile, tables)
}

// dataExtensions are those of the results that nobody writes by hand.
var dataExtensions = []string{".csv", ".tsv", ".json", ".jsonl", ".npy", ".npz", ".dat", ".xlsx"}

var neverResult = plaintext.Pattern(`(?i)^(\.|readme|licen[cs]e|requirements|config|param)`)

// LooksLikeResult reports whether a committed file is one that the repository's code should write, going by its place and its name.
func LooksLikeResult(r *repository.Repository, programs []string, name string) bool {
	if repository.IsCode(name) || repository.IsAside(name) || repository.IsInput(name) || neverResult().MatchString(path.Base(name)) {
		return false
	}
	inFolder := repository.ResultFolder(name) != ""
	return inFolder && slices.Contains(dataExtensions, repository.Extension(name)) ||
		slices.ContainsFunc(programs, func(program string) bool {
			return r.Writes(program, name) || inFolder && r.Names(program, name)
		})
}

// NotebookResults returns the results of the notebooks that a workflow executes: what each printed, and each picture that it showed.
func NotebookResults(r *repository.Repository, w workflow.Workflow) (results []Result) {
	for _, step := range w.Steps {
		if !step.ExecutesNotebook() {
			continue
		}
		name := step.Programs[0]
		if result, whyNot := NewResult(r, name, path.Join(workflow.ExecutedDir, name)); whyNot == "" {
			results = append(results, result)
		}
		results = append(results, notebookPictures(r, name)...)
	}
	return results
}

func notebookPictures(r *repository.Repository, notebook string) (results []Result) {
	content, _ := r.Bytes(notebook, compare.MaxFileBytes) // A notebook that cannot be read has no pictures.
	cells, _ := datafile.Notebook(content)
	for i, cell := range cells {
		for k, picture := range cell.Pictures {
			results = append(results, pictureResult(r, workflow.PictureName(notebook, i+1, k+1, picture.Extension), picture.Content)...)
		}
	}
	return results
}

// ReportPictures returns a result for each picture that is embedded in a committed HTML file, unless it is already claimed.
// knitr can keep each picture as a file too, and nobody should sign it off twice.
func ReportPictures(r *repository.Repository, report string, claimed []Result) (results []Result) {
	known := map[string]bool{}
	for _, result := range claimed {
		if result.Kind == claim.Figure {
			picture, _ := result.Content(r) // What cannot be read is like no other.
			known[string(picture)] = true
		}
	}
	content, _ := r.Bytes(report, compare.MaxFileBytes) // A report that cannot be read has no pictures.
	for k, m := range workflow.Embedded().FindAllSubmatch(content, -1) {
		picture, _ := base64.StdEncoding.AppendDecode(nil, m[1]) // What is damaged is no figure.
		if !known[string(picture)] {
			results = append(results, pictureResult(r, workflow.ReportPictureName(report, k+1), picture)...)
		}
	}
	return results
}

// pictureResult returns the result of a picture inside a file. There is none if it is no figure, or only shows a committed file.
func pictureResult(r *repository.Repository, name string, picture []byte) []Result {
	isShown := func(file string) bool {
		if !figure.IsNamed(file) {
			return false
		}
		content, err := r.Bytes(file, int64(len(picture)))
		return err == nil && bytes.Equal(content, picture) && r.AnyNames(r.Programs(), file)
	}
	kind, whyNot := compare.KindOf(name, picture)
	if whyNot != "" || slices.ContainsFunc(r.Files, isShown) {
		return nil
	}
	return []Result{{Committed: name, Regenerated: path.Join(workflow.ExecutedDir, name), Kind: kind, picture: picture}}
}

// guessResults takes as claims the committed files among the plan's outputs that look like results.
func guessResults(r *repository.Repository, w workflow.Workflow, p *Plan) {
	outputs, _ := evidence.ParsePatterns(p.Outputs) // guessOutputs has kept only those that parse.
	programs := r.Programs()
	p.Results = NotebookResults(r, w)
	for _, name := range r.Files {
		// Only a run can tell whether a binary file comes out byte for byte.
		if outputs.Match(name) && LooksLikeResult(r, programs, name) && !compare.IsBinary(name) {
			if result, whyNot := NewResult(r, name, name); whyNot == "" {
				p.Results = append(p.Results, result)
			}
		}
	}
	if len(p.Results) > 0 {
		p.addFinding("Results", "%s, copied to tests/%s", plaintext.Count(len(p.Results), "committed file"), referenceDir)
	}
}
