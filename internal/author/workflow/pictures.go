package workflow

import (
	"fmt"
	"path"
	"slices"

	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/datafile/compare"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// This file has a run write the pictures that are inside notebooks and reports to files, so that each can be compared as a figure.

// picturesFunction saves those of an executed notebook, as PictureName names them. It must run on Python 2 too.
const picturesFunction = `save_pictures() { python - "$1" <<'END'
import base64, io, json, sys
formats = [("image/png", "png"), ("image/jpeg", "jpg"), ("image/svg+xml", "svg")]
for i, cell in enumerate(json.load(io.open(sys.argv[1], encoding="utf-8"))["cells"], 1):
    shown = [output.get("data", {}) for output in cell.get("outputs", [])]
    pictures = [[("".join(data[kind]), extension) for kind, extension in formats if kind in data] for data in shown]
    for k, (text, extension) in enumerate((forms[0] for forms in pictures if forms), 1):
        with open("%s.cell-%d-%d.%s" % (sys.argv[1], i, k, extension), "wb") as file:
            file.write(text.encode("utf-8") if extension == "svg" else base64.b64decode(text))
END
}`

// PictureName names one of the pictures in one of a notebook's cells. Both are counted from 1.
func PictureName(notebook string, cell, picture int, extension string) string {
	return fmt.Sprintf("%s.cell-%d-%d%s", notebook, cell, picture, extension)
}

// embedded matches a PNG in an HTML file, and captures it. It is a pattern for grep too.
const embedded = `src="data:image/png;base64,([A-Za-z0-9+/=]+)`

// Embedded finds the PNGs in an HTML file.
var Embedded = plaintext.Pattern(embedded)

// reportFunction saves those of a report, as ReportPictureName names them. It cannot count on Python.
const reportFunction = `top=$PWD
save_report_pictures() (
  cd "$top" && [ -f "$1" ] && mkdir -p "$(dirname "` + ExecutedDir + `/$1")" || exit 0
  grep -aoE -- '` + embedded + `' "$1" | cut -d, -f2 | cat -n | while read -r k png; do
    base64 -d <<<"$png" >"` + ExecutedDir + `/$1.picture-$k.png"
  done || true
)`

// ReportPictureName names one of the pictures in a report, counted from 1.
func ReportPictureName(report string, picture int) string {
	return fmt.Sprintf("%s.picture-%d.png", report, picture)
}

// WithReports returns the workflow with the Reports that its steps may render.
func (w Workflow) WithReports(r *repository.Repository) Workflow {
	w.Reports = nil
	for _, program := range r.Reached(w.Programs()...) {
		for _, name := range Renderings(r, program) {
			if path.Ext(name) != ".html" || slices.Contains(w.Reports, name) {
				continue
			}
			content, _ := r.Bytes(name, compare.MaxFileBytes) // A report that cannot be read has no pictures.
			if Embedded().Match(content) {
				w.Reports = append(w.Reports, name)
			}
		}
	}
	return w
}

// savePictures returns the lines of shell that must come before the steps.
func (w Workflow) savePictures() (lines []string) {
	if slices.ContainsFunc(w.Steps, Step.savesPictures) {
		lines = append(lines, picturesFunction)
	}
	if len(w.Reports) > 0 {
		lines = append(lines, reportFunction, "save_reports() {")
		for _, name := range w.Reports {
			lines = append(lines, "  save_report_pictures "+Word(name))
		}
		lines = append(lines, "}", "trap save_reports EXIT")
	}
	return lines
}
