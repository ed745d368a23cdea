package native

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/evidence"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

// MaxClaims bounds a task's claims.
const MaxClaims = 10_000

func readClaims(config *fields.Table, t *task.Task) (claims []claim.Claim) {
	tables := config.Tables("claims")
	if len(tables) > MaxClaims {
		config.Mistakef("there are more than %d claims; split the task", MaxClaims)
		return nil
	}
	seen := map[string]bool{}
	for _, table := range tables {
		c := readClaim(table, t)
		if seen[c.ID] && c.ID != "" {
			table.Mistakef("another claim has this id; give each its own")
		}
		seen[c.ID] = true
		claims = append(claims, c)
	}
	if len(claims) > 0 && !slices.ContainsFunc(claims, func(c claim.Claim) bool { return c.Weight != 0 }) {
		config.Mistakef("every claim has weight 0; give at least one some weight")
	}
	return claims
}

func readClaim(table *fields.Table, t *task.Task) claim.Claim {
	id := table.String("id")
	if id == "" {
		table.Mistakef("a claim needs an id")
	} else {
		table.Place = claimPlace(id)
	}
	before := len(table.Mistakes())
	c := claim.ReadBar(table).Claim()
	c.ID = id
	c.Statement = table.String("statement")
	c.Measure = table.String("measure")
	c.X = table.String("x")
	c.Aggregate = table.Word("aggregate")
	c.ProbeTol = table.Number("probe_tol")
	c.MinFraction = table.Number("min_fraction")
	c.SignOffDifferences = table.Bool("sign_off_differences")
	c.Hidden = table.Bool("hidden")
	c.Weight = readWeight(table)
	c.Quote = table.String("quote")
	c.DraftedBy = table.String("drafted_by")
	if name := table.String("reference"); name != "" {
		var err error
		if c.ComparesFile() {
			err = readReferenceFile(t.Path, name, &c)
		} else {
			c.Reference, err = readReference(t.Path, name, c)
		}
		if err != nil {
			table.Mistakef("reference %s: %v", name, err)
		}
	}
	table.RejectUnknown()
	if len(table.Mistakes()) == before { // a key that was misspelt would be reported again, as missing
		for _, problem := range c.Problems() {
			table.Mistakef("%s", problem)
		}
		if c.Measure == "" && !c.ComparesFile() {
			table.Mistakef(`a claim needs a measure, such as 'json("outputs/results.json").accuracy'`)
		}
	}
	for _, warning := range c.Warnings() {
		t.Warnf("%s: %s", table.Place, warning)
	}
	if c.ComparesFile() {
		c.Measure = readMeasuredFile(table, c, t)
		return c
	}
	shape := codegrade.Number
	if c.Kind == claim.Curve {
		shape = codegrade.Numbers
	}
	compile(table, "measure", shape, t)
	compile(table, "baseline", codegrade.Number, t)
	compile(table, "x", codegrade.Numbers, t)
	return c
}

// claimPlace starts each message about a claim.
func claimPlace(id string) string { return fmt.Sprintf("task.toml: claim %q", id) }

// DraftWarnings returns the warning that Load gave for each of a task's drafted claims.
func DraftWarnings(t *task.Task) (warnings []string) {
	for _, c := range t.Claims {
		if c.DraftedBy != "" {
			warnings = append(warnings, claimPlace(c.ID)+": "+c.Warnings()[0]) // The first is about the draft.
		}
	}
	return warnings
}

func readWeight(table *fields.Table) float64 {
	const maxWeight = 1e12 // keeps every sum finite
	weight := table.Number("weight")
	if weight == nil {
		return 1
	}
	if *weight < 0 || *weight > maxWeight {
		table.Mistakef("weight must be between 0 and %g", maxWeight)
	}
	return *weight
}

// compile checks the expression under a key, if there is one.
func compile(table *fields.Table, key string, shape codegrade.Shape, t *task.Task) {
	source, _ := table.Value(key).(string)
	if source == "" {
		return
	}
	expression, err := codegrade.Compile(source, shape)
	if err != nil {
		table.Mistakef("%s does not compile: %v", key, err)
		return
	}
	if !expression.ReadsEvidence && key != "x" {
		t.Warnf("%s: %s reads no evidence, so it is the same for every submission", table.Place, key)
	}
	for _, name := range slices.Compact(expression.Paths) {
		checkOutput(table, key, name, t)
	}
}

func checkOutput(table *fields.Table, key, name string, t *task.Task) {
	if clean, ok := evidence.CleanPath(name); !ok || !codegrade.MayBeOutput(t.Replay.Outputs, clean) {
		table.Mistakef("%s reads %s, which is not under [replay] outputs and so can never be evidence; "+
			"list it there, relative to the submission", key, name)
	}
}

var readerCall = plaintext.Pattern(`^(?:json|csv|npy|text|notebook|cell)\(`)

// readMeasuredFile returns the path that a claim compares with its reference. It may be in quotes, as it is in an expression.
func readMeasuredFile(table *fields.Table, c claim.Claim, t *task.Task) string {
	name := strings.Trim(strings.TrimSpace(c.Measure), `"'`)
	switch {
	case name == "" || readerCall().MatchString(name):
		table.Mistakef(`the measure of a %s claim is the regenerated file's path, such as "outputs/table.csv"`, c.Kind)
	case name != claim.Stdout:
		checkOutput(table, "measure", name, t)
	}
	return name
}
