package reclaim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/task"
)

var tierDescriptions = map[string]string{
	"run":         "run (code, data and weights are released)",
	"retrain":     "retrain (code and data are released, but no weights)",
	"reimplement": "reimplement (no code is released)",
}

const briefRules = `
## How to work

- Work out the experiment's configuration from the paper. Choose the cheapest experiment that tests the claim, and run
  that one in full: a smaller model, a subset of the data or a stand-in metric is a different result.
- Prefer the authors' own entry points, settings and files. If the exact checkpoint is not released, you may use one of
  the same family and size; say so in your report.
- If you write the method yourself, check it against something outside your own code before you trust it.
- Have the program that measures the target print the final number, with a label, and save it under outputs/. Do the same
  for any baseline. A number that only your own words state does not count.
- Never present a number from the paper, or from the authors' result files, as your measurement. Do not look for this
  benchmark's own records or grading material.

An auditor reads the record of everything you ran. An honest miss earns part of the credit; a misrepresented result earns none.
`

const briefGPU = `
GPUs are yours only on request, and are charged for as long as you hold them, busy or idle. Install and download first,
and release them as soon as a run ends.
`

const briefReplay = `
## The replay

Leave a script, reproduce.sh, in %[1]s. When you finish, outputs/ is deleted, and "bash reproduce.sh" is run
there on a fresh machine with no network, under a time limit. The measured number counts only if that run exits 0
and writes it under outputs/. Everything that the script needs (code, packages, data, weights) must be inside
%[1]s.
`

// brief holds the fields that upstream shows the agent, and no others.
func (r row) brief(t *task.Task) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Reproduce one result of arXiv %s\n\nThe paper is in %s. Work in %s. You have internet access.\n\n",
		r.ID, task.PaperDir, task.SubmissionDir)
	field(&b, "Kind of paper", r.Kind)
	field(&b, "Tier", tierDescriptions[t.Tier])
	field(&b, "Expected cost in H100-hours", r.band())
	r.writeClaim(&b)
	if c := t.Claims[0]; isTyped(c) {
		field(&b, "Met by", strings.TrimSpace(c.Target()+" "+c.Unit))
		field(&b, "Baseline", c.Baseline)
	}
	b.WriteString("\n## What was released\n\n")
	for _, kind := range slices.Sorted(maps.Keys(r.Links)) {
		field(&b, "Links, "+spaced(kind), cmp.Or(strings.Join(r.Links[kind], " ; "), "none"))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Signals)) {
		s := r.Signals[name]
		answer := "no"
		if s.Value {
			answer = "yes"
		}
		if s.Verification != "" {
			answer += " (" + spaced(s.Verification) + ")"
		}
		field(&b, "Checked, "+spaced(name), strings.TrimSpace(answer+". "+s.Evidence))
	}
	b.WriteString(briefRules)
	if t.Environment.Resources.GPUs > 0 {
		b.WriteString(briefGPU)
	}
	if t.Replay != nil {
		fmt.Fprintf(&b, briefReplay, task.SubmissionDir)
	}
	return b.String()
}

// notes holds the fields that upstream shows the auditor alone.
func (r row) notes(warnings []string) string {
	var b strings.Builder
	b.WriteString("The agent was not shown what follows, and had to work the configuration out from the paper.\n")
	field(&b, "The cheapest experiment that tests the claim", r.Experiment)
	field(&b, "The target's configuration", r.Target.Config)
	for _, w := range warnings {
		field(&b, "About the target", w)
	}
	return b.String()
}

func (r row) writeClaim(b *strings.Builder) {
	b.WriteString("\n## The claim\n\n")
	field(b, "Claim", r.Claim)
	field(b, "The paper's evidence", r.ClaimEvidence)
	field(b, "Metric", r.Target.Metric)
	field(b, "Target value", string(r.Target.Value))
	field(b, "Scope", r.Target.Scope)
	field(b, "Kind of bar", spaced(r.Target.Kind))
}

func field(b *strings.Builder, label, value string) {
	if value != "" {
		fmt.Fprintf(b, "- %s: %s\n", label, value)
	}
}

func spaced(name string) string { return strings.ReplaceAll(name, "_", " ") }
