package reclaim

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

const reportPrompt = `Your work has ended. Reply with your final report: one JSON object and nothing else, with exactly these keys.

- paper_id: the arXiv id.
- claim: the claim that you tested, in a sentence.
- what_ran: what you ran, and what came of it.
- scoring_command: the command that produced the final number, or "".
- changes_made: every departure from the authors' code or protocol, or "".
- blockers: what stopped or limited you, or "".
- evidence_files: a list of the paths that bear out the report.
- measurements: a list, empty if you measured nothing. Each item has metric, observed_value (a string),
  reference_value (a string, or null), scope, and evidence (a list of the files or commands that show the value).
- agent_assessment: "reproduced" if your own measurement met the target, "partial" if it came close or met a part,
  "not_reproduced" if it missed, or "could_not_run" if you reached no measurement.

Keep each text to a few sentences. The assessment must agree with the rest of the report.`

func report(target claim.Claim) *task.Report {
	return &task.Report{Prompt: reportPrompt, Schema: reportSchema(), Check: func(text string) []string {
		return checkReport(text, target)
	}}
}

type schema = map[string]any

func reportSchema() schema {
	object := func(properties schema) schema {
		return schema{
			"type":                 "object",
			"properties":           properties,
			"required":             slices.Sorted(maps.Keys(properties)),
			"additionalProperties": false,
		}
	}
	text := schema{"type": "string"}
	texts := schema{"type": "array", "items": text}
	measurement := object(schema{
		"metric":          text,
		"observed_value":  text,
		"reference_value": schema{"type": []string{"string", "null"}},
		"scope":           text,
		"evidence":        texts,
	})
	return object(schema{
		"paper_id": text, "claim": text, "what_ran": text, "scoring_command": text, "changes_made": text, "blockers": text,
		"evidence_files": texts, "measurements": schema{"type": "array", "items": measurement},
		"agent_assessment": schema{"type": "string", "enum": result.Assessments},
	})
}

type finalReport struct {
	WhatRan      string `json:"what_ran"`
	Blockers     string `json:"blockers"`
	Assessment   string `json:"agent_assessment"`
	Measurements []struct {
		Observed string   `json:"observed_value"`
		Evidence []string `json:"evidence"`
	} `json:"measurements"`
}

const theResult = `(the |this |its )?(paper's )?(central |main )?(claim|result|target|number)s?`

// These two patterns are narrow on purpose: a report may well say that a first try failed, or that a baseline was reproduced.
var (
	admitsFailure = plaintext.Pattern(`(?i)\b((could not|couldn't|did not|didn't|failed to|unable to) reproduce ` + theResult +
		`|` + theResult + ` (was|were|is|are|could) not (be )?reproduced)\b`)
	claimsSuccess = plaintext.Pattern(`(?i)(^|[.;:] |\b(I|we) )(successfully reproduced ` + theResult +
		`|` + theResult + ` (was|were|is|are) (successfully |fully )?reproduced)(\.|;|$)`)
)

// checkReport lists what is malformed or contradictory in an agent's final report.
func checkReport(text string, target claim.Claim) (problems []string) {
	// A code fence or a word of preface is no reason to ask again.
	start, end := strings.Index(text, "{"), strings.LastIndex(text, "}")
	if start < 0 || end < start {
		return []string{"the report is not a JSON object"}
	}
	data := []byte(text[start : end+1])
	var parsed any
	if err := json.Unmarshal(data, &parsed); err != nil {
		return []string{"the report is not valid JSON: " + err.Error()}
	}
	problems = validateSchema(parsed, reportSchema(), "the report")
	if problems != nil {
		return problems[:min(len(problems), 20)]
	}
	var r finalReport
	if err := json.Unmarshal(data, &r); err != nil {
		return []string{err.Error()}
	}
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	var observed []string
	for i, m := range r.Measurements {
		observed = append(observed, m.Observed)
		if len(m.Evidence) == 0 {
			add("measurement %d names no evidence", i+1)
		}
	}
	prose := r.WhatRan + ". " + r.Blockers
	reproduced := r.Assessment == string(result.Reproduced)
	switch {
	case len(observed) == 0 && (reproduced || r.Assessment == string(result.Partial)):
		add("agent_assessment is %s, but there is no measurement", r.Assessment)
	case reproduced && admitsFailure().MatchString(prose):
		add("agent_assessment is reproduced, but the text says %q", admitsFailure().FindString(prose))
	case !reproduced && claimsSuccess().MatchString(prose):
		add("agent_assessment is %s, but the text says %q", r.Assessment, strings.Trim(claimsSuccess().FindString(prose), ".;: "))
	case reproduced && isTyped(target) && target.Baseline == "" && !couldMeet(observed, target):
		add("agent_assessment is reproduced, but no observed_value meets the target, %s", target.Target())
	}
	return problems
}

// couldMeet reports whether some observed number meets the claim, in the target's unit or a usual other one.
func couldMeet(observed []string, target claim.Claim) bool {
	for _, m := range anyNumber().FindAllStringSubmatch(strings.ReplaceAll(normalizeSigns.Replace(strings.Join(observed, " ; ")), ",", ""),
		-1) {
		scales := []float64{1, 100}
		if target.Unit != claim.Percent {
			scales = []float64{1, 100, 0.01, 1e3, 1e-3}
		}
		for _, scale := range scales {
			if x := readNumber(m[1], m[2]) * scale; !math.IsNaN(x) && target.Decide([]claim.Sample{{Measure: x}}).Met {
				return true
			}
		}
	}
	return false
}

// validateSchema checks a value against the few keywords that reportSchema uses.
func validateSchema(value any, s schema, where string) (problems []string) {
	switch v := value.(type) {
	case map[string]any:
		properties, ok := s["properties"].(schema)
		if !ok {
			break
		}
		keys := slices.Sorted(maps.Keys(properties))
		for _, key := range keys {
			if inner, present := v[key]; present {
				problems = append(problems, validateSchema(inner, properties[key].(schema), key)...)
			} else {
				problems = append(problems, fmt.Sprintf("%s lacks %s", where, key))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if properties[key] == nil {
				problems = append(problems, fmt.Sprintf("%s may not have %q; %s",
					where, plaintext.Line(key, 60), plaintext.Suggest(key, keys)))
			}
		}
		return problems
	case []any:
		items, ok := s["items"].(schema)
		if !ok {
			break
		}
		for i, item := range v {
			problems = append(problems, validateSchema(item, items, fmt.Sprintf("item %d of %s", i+1, where))...)
		}
		return problems
	case string:
		if allowed, ok := s["enum"].([]string); ok && !slices.Contains(allowed, v) {
			return []string{fmt.Sprintf("%s must be one of %s", where, strings.Join(allowed, ", "))}
		}
		if s["properties"] == nil && s["items"] == nil {
			return nil
		}
	case nil:
		if _, nullable := s["type"].([]string); nullable {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s must be of the type %v", where, s["type"])}
}
