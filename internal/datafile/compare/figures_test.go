package compare

import (
	"bytes"
	"image"
	"image/draw"
	"image/png"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/task/claim"
)

// dotPlot returns a PNG with a frame and a dot.
func dotPlot(t *testing.T, frame, dot int) []byte {
	page := image.NewGray(image.Rect(0, 0, 200, 200))
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(page, page.Rect.Inset(20), image.Black, image.Point{}, draw.Src)
	draw.Draw(page, page.Rect.Inset(20+frame), image.White, image.Point{}, draw.Src)
	draw.Draw(page, image.Rect(dot, 90, dot+5, 95), image.Black, image.Point{}, draw.Src)
	draw.Draw(page, image.Rect(90, 185, 94, 195), image.Black, image.Point{}, draw.Src) // a label
	var file bytes.Buffer
	if err := png.Encode(&file, page); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAFigureThatMovesBetweenRunsIsNoise(t *testing.T) {
	reference, err := ReadReference(t.Context(), claim.Figure, "a.png", dotPlot(t, 1, 60))
	if err != nil {
		t.Fatal(err)
	}
	run := func(frame, dot int) []*Regenerated {
		got, err := reference.Read(t.Context(), "a.png", dotPlot(t, frame, dot))
		if err != nil {
			t.Fatal(err)
		}
		return []*Regenerated{got}
	}
	for _, c := range []struct {
		replays, reruns []*Regenerated
		want            claim.DiffStatus
		note            string
	}{
		{run(1, 60), nil, claim.Agrees, "byte for byte"},
		{run(1, 90), run(1, 90), claim.Differs, "marks in other places, and it was the same in 2 runs"},
		{run(1, 90), run(1, 120), claim.Noise, "in each run"},
		{run(3, 60), run(3, 60), claim.Undecided, "the same in 2 runs"},
		{run(3, 60), run(3, 62), claim.Undecided, "changes from run to run"},
		{append(run(1, 60), run(1, 62)...), nil, claim.Undecided, "changes from run to run"},
	} {
		if d := reference.Diff(claim.Claim{}, c.replays, c.reruns); d.Status != c.want || !strings.Contains(d.Note, c.note) {
			t.Errorf("got %s: %s; want %s: %s", d.Status, d.Note, c.want, c.note)
		}
		d := reference.Diff(claim.Claim{SignOffDifferences: true}, c.replays, c.reruns)
		if c.want != claim.Agrees && d.Status != claim.Undecided {
			t.Errorf("%s: it is %s, and not left to a person", c.note, d.Status)
		}
	}
}
