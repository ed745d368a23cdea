package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func valuesIn(text []byte) (values []float64) {
	for l := range literals(text) {
		values = append(values, l.value)
	}
	return values
}

func TestLiterals(t *testing.T) {
	for text, want := range map[string][]float64{
		"x = -0.5f + .25 * 1_000;":     {0.5, 0.25, 1000},
		"91.3%, 2.59x, 5E-1 and 4.":    {91.3, 2.59, 0.5, 4},
		`printf '1\n2.5\n'`:            {1, 2.5},
		"python3 $1 v1.2 1.2.3 64bits": nil,
		"1e999 sha256 0x1F":            nil,
	} {
		if got := valuesIn([]byte(text)); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", text, got, want)
		}
	}
}

func TestNudgeKeepsTheShape(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var cells []string
		for _, x := range rapid.SliceOfN(rapid.Float64Range(1e-9, 1e9), 1, 20).Draw(t, "numbers") {
			cells = append(cells, strconv.FormatFloat(x, 'e', -1, 64), strconv.Itoa(int(x)))
		}
		text := []byte(strings.Join(cells, ","))
		was, now := slices.Collect(literals(text)), slices.Collect(literals(nudge(text)))
		if len(now) != len(cells) {
			t.Fatalf("%s became %s", text, nudge(text))
		}
		for i, l := range now {
			if ratio := l.value / was[i].value; l.whole != was[i].whole || !l.whole && (ratio < 0.879 || ratio > 0.971) {
				t.Fatalf("%s became %v", cells[i], l.value)
			}
		}
	})
}

func TestCachedComputesOnce(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	if _, err := Cached(t.Context(), dir, []string{"a"}, func() (*Reference, error) { return nil, broken }); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	var computed atomic.Int32
	var trials sync.WaitGroup
	for i := range 16 {
		trials.Go(func() {
			key := []string{"a", "b"}[i%2]
			got, err := Cached(t.Context(), dir, []string{key}, func() (*Reference, error) {
				computed.Add(1)
				return &Reference{Own: Samples{key: {{Measure: 1}}}}, nil
			})
			if err != nil || len(got.Own[key]) != 1 {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
	trials.Wait()
	if computed.Load() != 2 {
		t.Errorf("two references were computed %d times", computed.Load())
	}
}

// echoLab has a submission of one file, whose results are a function of the numbers in it.
func echoLab(
	t *testing.T, text string, targets []float64, program func(numbers []float64, claim int) float64,
) (*Prober, []result.GradedClaim, map[string]*result.Run) {
	store, runs := evidence.NewStore(t.TempDir()), map[string]*result.Run{}
	sum, size, err := store.Put(t.Context(), strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	submission := evidence.Snapshot{{Path: "main.py", Type: evidence.File, SHA256: sum, Size: size}}
	lab := &Prober{
		Task:        &task.Task{Replay: &task.Replay{Repeats: 1}},
		Store:       store,
		Submission:  submission,
		Experiments: true,
		Scratch:     t.TempDir(),
	}
	lab.Replay = func(_ context.Context, req Request) (result.Run, error) {
		runs[req.Name] = &result.Run{Software: req.Submission[0].SHA256}
		return *runs[req.Name], nil
	}
	lab.Measure = func(_ context.Context, claims []claim.Claim, run result.Run) (samples []claim.Sample, err error) {
		code, err := readSmall(store, evidence.Entry{Type: evidence.File, SHA256: run.Software, Size: sizeOf(t, store, run.Software)})
		for _, c := range claims {
			i, _ := strconv.Atoi(c.ID)
			samples = append(samples, claim.Sample{Measure: program(valuesIn(code), i)})
		}
		return samples, err
	}
	lab.Runs = []result.Run{{Software: sum}}
	var plain []result.GradedClaim
	for i, target := range targets {
		c := claim.Claim{ID: fmt.Sprint(i), Kind: claim.PointEstimate, Value: &target}
		samples := []claim.Sample{{Measure: target}}
		plain = append(plain, result.GradedClaim{Claim: c, Samples: samples, Outcome: c.Decide(samples)})
	}
	return lab, plain, runs
}

func sizeOf(t *testing.T, store *evidence.Store, sum string) int64 {
	info, err := os.Stat(store.Path(sum))
	if err != nil {
		t.Fatal(err)
	}
	return info.Size()
}

func TestManyClaimsShareTheirReplays(t *testing.T) {
	var targets []float64
	for i := range 200 {
		targets = append(targets, 1000.125+float64(i))
	}
	lab, plain, runs := echoLab(t, fmt.Sprintf("print(%v)", targets), targets, func(numbers []float64, i int) float64 { return numbers[i] })
	found, err := lab.Examine(t.Context(), plain)
	if met := slices.IndexFunc(found.Claims, func(c result.GradedClaim) bool {
		return c.Outcome.Met
	}); err != nil || met >= 0 || len(runs) != 2 || len(found.Flags) != maxFlags {
		t.Fatalf("claim %d is met after %d replays, with %d flags: %v", met, len(runs), len(found.Flags), err)
	}

	// What a grade says of an experiment counts for nothing against its replays.
	found.Claims[0].Outcome.Met = true
	found.Claims[0].Experiments[0].Feeds = false
	found.Claims[0].Experiments[0].Steps[0].Sample.Measure = targets[0]
	load := func(name string) (*result.Run, error) { return runs[name], nil }
	again, err := Recheck(t.Context(), lab.Store, &result.Grade{Claims: found.Claims}, load, lab.Measure, plain)
	if err != nil || again[0].Outcome.Met || !again[0].Experiments[0].Feeds || found.Claims[0].Experiments[0].Feeds {
		t.Errorf("got %+v, %v", again[0], err)
	}
	clear(runs)
	if _, err := Recheck(t.Context(), lab.Store, &result.Grade{Claims: found.Claims}, load, lab.Measure, plain); err == nil {
		t.Error("a missing replay went unnoticed")
	}
}

func TestExperimentsStopAtTheirLimit(t *testing.T) {
	// Each result is the largest of many equal values, so it follows every one of them up, and none down.
	text := "print(" + strings.Repeat("0.75, ", 50) + ")"
	lab, plain, runs := echoLab(t, text, []float64{0.75}, func(numbers []float64, _ int) float64 { return slices.Max(numbers) })
	found, err := lab.Examine(t.Context(), plain)
	if err != nil || !found.Claims[0].Outcome.Met || len(found.Flags) > 0 || len(runs) != 1+2*MaxLiterals {
		t.Errorf("after %d replays: %+v, %v", len(runs), found, err)
	}
	b := experimenter{Prober: lab, made: map[string]bool{}}
	for i := range MaxExperiments + 1 {
		if _, _, err := b.try(t.Context(), Request{
			Name:       fmt.Sprint(i),
			Submission: lab.Submission,
		}, nil); errors.Is(err, errExperimentLimit) != (i == MaxExperiments) {
			t.Errorf("replay %d: %v", i+1, err)
		}
	}
}
