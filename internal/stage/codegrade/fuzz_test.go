package codegrade

import (
	"math"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/reprise-eval/reprise/internal/task/claim"
)

// An expression that compiles gives a finite number or a reason, the same each time, and is never a fault of ours.
func FuzzExpressions(f *testing.F) {
	for _, source := range []string{
		`mean(json("r.json").list) / std([1, "2,5"])`, `last(findAll(stdout(), "loss (\\d)|(x)"))`, `pow(percent("9 %"), -0.5) % 2`,
		`size(column(csv("t.csv").filter(r, r.step in [1, 2] && r != {"a": 1}), "LOSS"))`, `first(json("r.json").map.map(k, size(k)))`,
		`"%s %d".format([csv("t.csv")[0], 1]).split(" ")[1]`, `{json("r.json").map: 1}.size()`,
	} {
		f.Add(source)
	}
	checker, run := regenerate(f, files)
	usual := maxCost
	f.Cleanup(func() { maxCost = usual })
	maxCost = 10_000
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := Compile(source, Number); err != nil {
			return
		}
		samples, err := checker.Measure(t.Context(), []claim.Claim{{Measure: source}, {Measure: source}}, run)
		if err != nil {
			t.Fatal(err)
		}
		if s := samples[0]; math.IsNaN(s.Measure) || math.IsInf(s.Measure, 0) || strings.Contains(s.Failure, "internal error") ||
			s.Measure != samples[1].Measure {
			t.Errorf("got %+v", samples)
		}
	})
}

// Whatever a file holds, the helpers give a finite number or an error, and what equals one value equals it the other way round.
func FuzzHelpers(f *testing.F) {
	f.Add(`[[1, "2,5"], [1, 2.5]]`, `(\d+)`)
	f.Add(`[{"a": "x 0,91"}, {"a": null}, "loss −1e-05"]`, `x ([\d.]+)`)
	f.Fuzz(func(t *testing.T, content, pattern string) {
		if found, err := matches(types.String(content), types.String(pattern), 100); err == nil {
			for _, m := range found {
				if s, ok := m.(types.String); ok && !strings.Contains(content, string(s)) &&
					!strings.Contains(strings.ReplaceAll(content, "−", "-"), string(s)) {
					t.Errorf("%q is not in the text", s)
				}
			}
		}
		for name, format := range formats {
			parsed, err := format.parse([]byte(content))
			if err != nil {
				continue
			}
			value := (&adapter{file: name, missed: new(miss)}).NativeToValue(parsed)
			a, b := end(value, "first"), end(value, "last")
			there, thereErr := same(a, b, false)
			back, backErr := same(b, a, false)
			if thereErr == nil && backErr == nil && there != back {
				t.Errorf("%s: equal is %t one way and %t the other", name, there, back)
			}
			for _, list := range []ref.Val{value, a, column(value, types.String(pattern))} {
				xs, _ := toList(list, toNumber)
				for _, x := range xs {
					if math.IsNaN(x) || math.IsInf(x, 0) {
						t.Errorf("%s gave %v", name, x)
					}
				}
			}
		}
	})
}
