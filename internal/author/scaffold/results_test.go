package scaffold

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/reprise-eval/reprise/internal/author/repository/repositorytest"
	"github.com/reprise-eval/reprise/internal/author/workflow"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func dotPicture(t *testing.T) []byte {
	dot := image.NewGray(image.Rect(0, 0, 2, 2))
	dot.Set(1, 1, color.White)
	var picture bytes.Buffer
	if err := png.Encode(&picture, dot); err != nil {
		t.Fatal(err)
	}
	return picture.Bytes()
}

func TestANotebooksPictureIsAFigure(t *testing.T) {
	picture := dotPicture(t)
	const format = `{"cells": [{}, {"cell_type": "code", "outputs": [{"output_type": "display_data", "data": {"image/png": %q}}]}]}`
	notebook := fmt.Sprintf(format, base64.StdEncoding.EncodeToString(picture)+"\n")
	r := repositorytest.New(t, "", map[string]string{"a.ipynb": notebook})
	results := NotebookResults(r, workflow.Find(r))
	if len(results) != 1 || results[0].Kind != claim.Figure || results[0].Regenerated != "executed-notebooks/a.ipynb.cell-2-1.png" {
		t.Fatalf("the results are %+v", results)
	}
	if content, err := results[0].Content(r); !bytes.Equal(content, picture) {
		t.Errorf("its content is %q: %v", content, err)
	}
}

func TestAReportsPictureIsClaimedOnce(t *testing.T) {
	picture := dotPicture(t)
	report := `<img src="data:image/png;base64,` + base64.StdEncoding.EncodeToString(picture) + `">`
	r := repositorytest.New(t, "", map[string]string{"a.html": report, "a_files/chunk-1.png": string(picture)})
	if results := ReportPictures(r, "a.html", nil); len(results) != 1 || results[0].Committed != "a.html.picture-1.png" {
		t.Errorf("alone: %+v", results)
	}
	if results := ReportPictures(r, "a.html", []Result{{Committed: "a_files/chunk-1.png", Kind: claim.Figure}}); len(results) > 0 {
		t.Errorf("beside its file: %+v", results)
	}
}
