package workflow

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/author/repository"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// ExecutedDir takes the executed copy of each notebook, since the committed one is both code and result.
const ExecutedDir = "executed-notebooks"

const executeNotebook = "jupyter nbconvert --to notebook --execute --ExecutePreprocessor.timeout=-1"

// picturesFunction writes each PNG of an executed notebook to a file, as PictureName names it, so that it can be compared as a figure.
// It must run on Python 2 too.
const picturesFunction = `save_pictures() { python - "$1" <<'END'
import base64, io, json, sys
for i, cell in enumerate(json.load(io.open(sys.argv[1], encoding="utf-8"))["cells"], 1):
    shown = [output.get("data", {}).get("image/png") for output in cell.get("outputs", [])]
    for k, png in enumerate(filter(None, shown), 1):
        with open("%s.cell-%d-%d.png" % (sys.argv[1], i, k), "wb") as file:
            file.write(base64.b64decode("".join(png)))
END
}`

// PictureName names one of the pictures in one of a notebook's cells. Both are counted from 1.
func PictureName(notebook string, cell, picture int) string {
	return fmt.Sprintf("%s.cell-%d-%d.png", notebook, cell, picture)
}

// notebookStep runs a notebook in its own folder, as Jupyter does.
func notebookStep(r *repository.Repository, name string) Step {
	kernel := "python"
	switch language := strings.ToLower(r.Notebook(name).Language); {
	case r.Language(name) == repository.R:
		kernel = "ir"
	case language != "" && !strings.Contains(language, "python"): // Its errors under Python would be taken for its own.
		kernel = plaintext.ShellQuote(language)
	}
	command := executeNotebook + " --ExecutePreprocessor.kernel_name=" + kernel
	if r.Notebook(name).HasErrors {
		command += " --allow-errors"
	}
	command += " --output-dir " + Word(path.Join(ExecutedDir, path.Dir(name))) + " " + Word(name)
	if r.Notebook(name).HasPictures {
		command += " && save_pictures " + Word(path.Join(ExecutedDir, name))
	}
	return Step{Dir: ".", Command: command, Programs: []string{name}}
}

// ExecutesNotebook reports whether the step writes an executed copy of its one program, a Jupyter notebook.
func (s Step) ExecutesNotebook() bool {
	return strings.HasPrefix(s.Command, executeNotebook) && len(s.Programs) == 1
}

func (s Step) savesPictures() bool {
	return s.ExecutesNotebook() && strings.Contains(s.Command, " && save_pictures ")
}

// IsDocument reports whether a file is R Markdown or Quarto.
func IsDocument(name string) bool {
	return slices.Contains([]string{".rmd", ".qmd"}, repository.Extension(name))
}

// IsNotebook reports whether a file is Jupyter's, R Markdown or Quarto. Each runs in its own folder, from top to bottom.
func IsNotebook(name string) bool { return repository.Extension(name) == ".ipynb" || IsDocument(name) }

// Renderings lists the committed files that were rendered from a document. Spaces in its name may have become hyphens.
func Renderings(r *repository.Repository, document string) (names []string) {
	if !IsDocument(document) {
		return nil
	}
	for _, stem := range slices.Compact([]string{repository.Stem(document), strings.ReplaceAll(repository.Stem(document), " ", "-")}) {
		for _, extension := range []string{".html", ".nb.html", ".md", ".pdf", ".docx"} {
			if name := path.Join(path.Dir(document), stem+extension); r.Has(name) {
				names = append(names, name)
			}
		}
	}
	return names
}
