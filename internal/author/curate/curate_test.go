package curate

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/format/reclaim"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/model/provider"
	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/task/budget"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func testdata(t *testing.T, name string) string {
	dir := os.Getenv("REPRISE_TESTDATA")
	if dir == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	return filepath.Join(dir, "reclaim", name)
}

func file(t *testing.T, name, text string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(t.TempDir(), name)
	}
	if err := record.WriteFile(name, []byte(text)); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestPublishedRowsRecompute(t *testing.T) {
	for name, want := range map[string]int{"targets.jsonl": 114, "sample_rows.jsonl": 3} {
		if rows, disagreements, err := Recheck(testdata(t, name)); err != nil || rows != want || len(disagreements) > 0 {
			t.Errorf("%s: %d rows, %q, %v", name, rows, disagreements, err)
		}
	}
}

func TestRowsHaveEveryPublishedField(t *testing.T) {
	lines, err := reclaim.Lines(testdata(t, "sample_rows.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	row, err := new(Workspace).derive(t.Context(), "2601.00001", &entry{Bar: claim.Bar{Kind: claim.PointEstimate, Value: new(1.0)}})
	if err != nil {
		t.Fatal(err)
	}
	fieldsOf := func(line []byte) map[string]any {
		var object map[string]any
		if err := json.Unmarshal(line, &object); err != nil {
			t.Fatal(err)
		}
		flat := map[string]any{}
		flatten(flat, "", object)
		return flat
	}
	ours := fieldsOf([]byte(compactJSON(row)))
	for key, theirs := range fieldsOf(lines["2505.11483"]) {
		if value, ok := ours[key]; !ok || fmt.Sprintf("%T", value) != fmt.Sprintf("%T", theirs) {
			t.Errorf("%s is %#v, where RECLAIM has a %T", key, value, theirs)
		}
	}
}

// A harness that reads only the prose must find the same target.
func TestProseReadsBack(t *testing.T) {
	for _, bar := range []claim.Bar{
		{Kind: claim.PointEstimate, Value: new(-1e-7)},
		{Kind: claim.PointEstimate, Value: new(91.3), RelTol: new(0.01), Unit: claim.Percent},
		{Kind: claim.Threshold, Op: "<=", Value: new(7.5)},
		{Kind: claim.Range, Min: new(80.0), Max: new(90.5), Unit: claim.Percent},
	} {
		line := compactJSON(map[string]any{
			"custom_id":    "2601.00001",
			"match_target": map[string]any{"value": targetText(bar), "match_bar_kind": bar.Kind},
		})
		tasks, err := reclaim.Load(file(t, "rows.jsonl", line), reclaim.Options{})
		if err != nil || len(tasks[0].Claims[0].Problems()) > 0 {
			t.Fatalf("%s is not typed: %v", targetText(bar), err)
		}
		low, high := tasks[0].Claims[0].Bounds()
		if wantLow, wantHigh := bar.Claim().Bounds(); claim.Format(low) != claim.Format(wantLow) ||
			claim.Format(high) != claim.Format(wantHigh) {
			t.Errorf("%s reads as %g to %g", targetText(bar), low, high)
		}
	}
}

func TestTiersAndBands(t *testing.T) {
	// The letters are what is there: code, weights, data, standard data.
	for has, want := range map[string]string{
		"cwd": "0 Easy",
		"cs":  "1 Medium",
		"wd":  "2 Hard",
		"s":   "3 Hard",
		"cw":  "3 " + Blocked,
		"":    "6 " + Blocked,
	} {
		signal := func(letter string) Signal { return Signal{Value: strings.Contains(has, letter)} }
		if s := (Signals{signal("c"), signal("d"), signal("w"), signal("s")}); fmt.Sprint(s.Score(), " ", s.Tier()) != want {
			t.Errorf("%q: %d %s", has, s.Score(), s.Tier())
		}
	}
	for hours, want := range map[float64]string{0: "0-8", 8: "0-8", 8.001: "8-32", 96: "32-96", 192: "96-192", 193: ">192"} {
		if got := Band(hours); got != want {
			t.Errorf("%g hours: %s", hours, got)
		}
	}
}

func TestAudit(t *testing.T) {
	for _, c := range []struct {
		stated, gpus, wallclock, multiplier, want float64
		mismatch                                  bool
	}{
		{24, 1, 72, 0.32, 24, false},
		{8, 1, 10, 1, 8, false}, // exactly a fifth
		{7.9, 1, 10, 1, 10, true},
		{1, 3, 100, 0.32, 96, true},
		{10, 1, 10, 2.27, 10, true},
		{0, 0, 5, 1, 0, false},
	} {
		a := Estimate{Hours: c.stated, GPUs: &c.gpus, Wallclock: &c.wallclock, Multiplier: &c.multiplier}.Audit()
		if a.Hours != c.want || *a.Mismatch != c.mismatch || a.NeedsReview != c.mismatch || a.Adjudicated != (c.want != c.stated) {
			t.Errorf("%+v: %+v", c, a)
		}
	}
}

func ids(rows []Row) (list []string) {
	for _, r := range rows {
		list = append(list, r.ID)
	}
	return list
}

func TestStrata(t *testing.T) {
	var pool []Row
	for i := range 900 {
		// Hard has no row in the dearest band.
		if r := (Row{ID: fmt.Sprint(i), Tier: Tiers[i%3], Band: Bands[i/3%3]}); i%9 != 8 {
			pool = append(pool, r)
		}
	}
	chosen, _ := selectRows(pool, 100, 1)
	var counts [3][3]int
	for _, r := range chosen {
		counts[slices.Index(Tiers, r.Tier)][slices.Index(Bands, r.Band)]++
	}
	if counts != [3][3]int{{14, 9, 11}, {13, 9, 11}, {13, 20, 0}} {
		t.Error(counts)
	}
	if other, _ := selectRows(pool, 100, 2); slices.Equal(ids(other), ids(chosen)) {
		t.Error("the seed changes nothing")
	}
	without := slices.DeleteFunc(slices.Clone(pool), func(r Row) bool { return r.ID == chosen[0].ID })
	next, _ := selectRows(without, 100, 1)
	if added := slices.DeleteFunc(ids(next), func(id string) bool { return slices.Contains(ids(chosen), id) }); len(added) != 1 {
		t.Errorf("rejecting one row brought in %v", added)
	}
}

func TestChooseSplitsAnyPool(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pool []Row
		for i, cell := range rapid.SliceOfN(rapid.IntRange(0, 8), 0, 60).Draw(t, "cells") {
			pool = append(pool, Row{ID: fmt.Sprint(i), Tier: Tiers[cell%3], Band: Bands[cell/3]})
		}
		n, seed := rapid.IntRange(0, len(pool)).Draw(t, "n"), rapid.Int64().Draw(t, "seed")
		chosen, rest := selectRows(pool, n, seed)
		if all := slices.Concat(ids(chosen), ids(rest)); len(chosen) != n ||
			!slices.Equal(slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(ids(pool)))) {
			t.Fatalf("%v and %v", ids(chosen), ids(rest))
		}
		if again, _ := selectRows(rapid.Permutation(pool).Draw(t, "order"), n, seed); !slices.Equal(ids(again), ids(chosen)) {
			t.Fatal("the pool's order matters")
		}
	})
}

func TestReadList(t *testing.T) {
	const both = "[2505.11480 2401.00002v2]"
	for text, want := range map[string]string{
		"\ufeff# Orals\r\narXiv:2505.11480 A title, with 3 parts\r\n\r\nhttps://arxiv.org/abs/2401.00002v2\r\n2505.11480v3": both,
		"2505.11480, 2401.00002v2 # not 2401.00003":                                                        both,
		"Id;Abstract;arXiv ID\n1;\"See\n2301.00001, too\";2505.11480\n;;\n2;;\n3;x;2401.00002v2\n4\n":      both,
		"title\tarxiv\nA, B\t2505.11480\nC\t2401.00002v2":                                                  both,
		`{"id": 1, "arxiv_id": 2505.11480}` + "\n" + `{"arxiv_id": null}` + "\n" + `{"id":"2401.00002v2"}`: both,
		"Orals, 2025\n#,arxiv_id,title\n1,2505.11480,Caf\xe9 5\"\n2,2401.00002v2,B":                        both,
		`{"arxiv_url": "https:\/\/arxiv.org\/abs\/2505.11480"}`:                                            "[2505.11480]",
		"arxiv_id\ttitle\n2505.11480\t\"Attention\" again\n2401.00002\tB":                                  "quotation marks of line 2",
		"arxiv_id\n2505.1148": "line 2: 2505.1148 has too few digits",
		"title,link\nA,B":     "a column named arxiv_id",
		"{\"id\":":            "line 1 is not one JSON object",
		"\n":                  "has 0 arXiv ids",
	} {
		got, _, err := ReadList(file(t, "list", text))
		if !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

// The cap holds over several runs with calls made at once, and no call is made twice, in any protocol.
func TestCapAndResume(t *testing.T) {
	const papers, turns = 6, 3
	local := t.TempDir()
	var list []string
	for i := range papers {
		list = append(list, fmt.Sprint("2601.0000", i))
		file(t, filepath.Join(local, list[i]+".md"), "A survey.")
	}
	for _, id := range []string{"lab/x", "anthropic/x", "openai/x"} {
		answers := []modeltest.Answer{modeltest.Tool("list_files", "{}"), {Text: "Hm."}, modeltest.Tool("skip", `{"reason": "A survey."}`)}
		for i := range answers {
			answers[i].Usage = &model.Usage{Output: 1000}
			answers[i].Reasoning = "<thinking & more>"
		}
		server := modeltest.Start(t, modeltest.Sequence(answers...))
		// A call reserves $1, and costs that.
		settings := model.Settings{MaxOutputTokens: 1000, InputPrice: new(0.0), OutputPrice: new(1000.0)}
		dir := t.TempDir()
		for _, dollars := range []int{4, 4, 11, papers * turns} {
			w, err := Open(dir, true, nil, io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := Open(dir, true, nil, io.Discard); err == nil {
				t.Error("the workspace was opened twice")
			}
			done, err := w.Draft(t.Context(), list, Drafting{
				Model:       provider.Open(server.Endpoint(t, id, settings)),
				Caps:        budget.Limits{USD: float64(dollars) + 0.5},
				Concurrency: 4,
				Papers:      local,
			})
			w.Close()
			if finished := dollars == papers*turns; err != nil || len(server.Calls()) != dollars || done.Spent.ModelCalls != dollars ||
				(done.Skipped == papers) != finished {
				t.Fatalf("%s under $%d: %d calls, %+v, %v, %q", id, dollars, len(server.Calls()), done, err, server.Rejected())
			}
		}
	}
}
