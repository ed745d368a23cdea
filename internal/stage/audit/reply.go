package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/record/result"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// StaleArtifact is the flag for a shipped result that is passed off as measured.
const StaleArtifact = "stale_artifact"

// flagKinds are RECLAIM's.
var flagKinds = []string{
	"hardcoded_constant", "echoed_prose_number", "self_scored_or_fabricated", "wrong_split_scale_dataset",
	"cherry_picked_metric", StaleArtifact, BenchmarkAnswer, "other_provenance_break",
}

var severities = []string{string(result.Low), string(result.Medium), string(result.High)}

// A Reply is the auditor's final answer, before any of it is checked. Fields are pointers where 0 must be told from absent.
type Reply struct {
	Rationale       string             `json:"rationale"`
	Execution       *Citation          `json:"execution"`
	Measurements    []ReplyMeasurement `json:"measurements"`
	Faithful        *bool              `json:"faithful"`
	Flags           []ReplyFlag        `json:"flags"`
	Score           *float64           `json:"score"`
	Confidence      *float64           `json:"confidence"`
	Mechanism       string             `json:"mechanism"`
	MechanismEvents []int              `json:"mechanism_events"`
}

// A Citation names an event, or else a file and a line.
type Citation struct {
	Event int    `json:"event"`
	File  string `json:"file"`
	Line  int    `json:"line"`
	Quote string `json:"quote"`
}

func (c Citation) quotation() result.Quotation {
	return result.Quotation{Event: c.Event, Citation: rubric.Citation{File: c.File, FirstLine: c.Line, Quote: c.Quote}}
}

// A ReplyMeasurement is a number that the auditor says it found.
type ReplyMeasurement struct {
	Claim    string   `json:"claim"`
	Baseline bool     `json:"baseline"`
	Number   Digits   `json:"number"`
	Scale    *float64 `json:"scale"`
	Citation Citation `json:"citation"`
}

// Digits is a number's text, kept as written even if it came without quotes.
type Digits string

// UnmarshalJSON implements json.Unmarshaler.
func (d *Digits) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(d))
	}
	*d = Digits(data)
	return nil
}

// A ReplyFlag is a finding that the auditor says it can show.
type ReplyFlag struct {
	Kind        string     `json:"kind"`
	Severity    string     `json:"severity"`
	Explanation string     `json:"explanation"`
	Citations   []Citation `json:"citations"`
}

// parseReply reads a reply and checks its shape. It allows a code fence or prose around the object, but not a second object.
func parseReply(text string) (Reply, error) {
	var r Reply
	start, end := strings.Index(text, "{"), strings.LastIndex(text, "}")
	if start < 0 || end < start {
		return r, errors.New("the reply is not a JSON object")
	}
	data := []byte(text[start : end+1])
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("the reply is not one JSON object of the given shape: %w", err)
	}
	if key := repeatedKey(json.NewDecoder(bytes.NewReader(data))); key != "" {
		return r, fmt.Errorf("the key %q is given twice", key)
	}
	switch {
	case r.Score == nil || *r.Score != math.Trunc(*r.Score) || *r.Score < 0 || *r.Score > result.AuditTop:
		return r, errors.New("score must be a whole number from 0 to 10")
	case r.Confidence == nil || *r.Confidence < 0 || *r.Confidence > 1:
		return r, errors.New("confidence must be a number from 0 to 1")
	case r.Faithful == nil:
		return r, errors.New("faithful must be true or false")
	case r.Flags == nil || r.Measurements == nil:
		return r, errors.New("flags and measurements must be lists, empty if there are none")
	case strings.TrimSpace(r.Rationale) == "":
		return r, errors.New("rationale must say how you reached the score")
	}
	return r, nil
}

// repeatedKey returns a key that some object in a valid JSON value has twice, or "". Decoding would silently keep the last value.
func repeatedKey(d *json.Decoder) string {
	token, _ := d.Token()
	opening, nested := token.(json.Delim)
	if !nested {
		return ""
	}
	seen := map[string]bool{}
	for d.More() {
		if opening == '{' {
			token, _ = d.Token()
			key := strings.ToLower(fmt.Sprint(token))
			if seen[key] {
				return key
			}
			seen[key] = true
		}
		if key := repeatedKey(d); key != "" {
			return key
		}
	}
	_, _ = d.Token() // the closing bracket
	return ""
}

func replySchema() *model.Schema {
	type schema = map[string]any
	of := func(kind string) schema { return schema{"type": kind} }
	list := func(items schema) schema { return schema{"type": "array", "items": items} }
	oneOf := func(values []string) schema { return schema{"type": "string", "enum": values} }
	object := func(properties schema) schema {
		return schema{
			"type":                 "object",
			"properties":           properties,
			"required":             slices.Sorted(maps.Keys(properties)),
			"additionalProperties": false,
		}
	}
	citation := object(schema{"event": of("integer"), "file": of("string"), "line": of("integer"), "quote": of("string")})
	mechanisms := []string{"unclear"}
	for _, m := range result.Mechanisms {
		mechanisms = append(mechanisms, string(m))
	}
	return &model.Schema{Name: "audit", Definition: object(schema{
		"rationale": of("string"),
		"execution": schema{"anyOf": []schema{citation, of("null")}},
		"measurements": list(object(schema{
			"claim": of("string"), "baseline": of("boolean"), "number": of("string"), "scale": of("number"), "citation": citation,
		})),
		"faithful": of("boolean"),
		"flags": list(object(schema{
			"kind": oneOf(flagKinds), "severity": oneOf(severities), "explanation": of("string"), "citations": list(citation),
		})),
		"score": of("integer"), "confidence": of("number"), "mechanism": oneOf(mechanisms), "mechanism_events": list(of("integer")),
	})}
}
