package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// An opinion is one voter's usable answer on one leaf.
type opinion struct {
	Score      float64           `json:"score"`
	Reason     string            `json:"reason"`
	Citations  []rubric.Citation `json:"citations"`
	Confidence *float64          `json:"confidence"`
	// Notes say what the voter was not shown.
	Notes []string `json:"notes"`
	// Unread is set when the voter needed tools to see everything, and used none.
	Unread bool `json:"unread"`
}

const (
	maxReasonBytes = 2000
	maxRawBytes    = 4000
	maxCitations   = 20
)

// answers are a reply's entries by the id that they name.
type answers map[string][]entry

type entry struct {
	text   string
	values map[string]json.RawMessage
}

var (
	verdictList = regexp.MustCompile(`\{\s*"verdicts"\s*:\s*\[`)
	thinking    = regexp.MustCompile(`(?s)^\s*<think>.*?(</think>|$)`)
)

// readAnswers finds the entries of a reply, which may stand in a code fence or
// among prose. Entries that are whole count even if the reply was then cut short.
func readAnswers(reply string) answers {
	found := answers{}
	reply = thinking.ReplaceAllString(reply, "")
	for {
		at := verdictList.FindStringIndex(reply)
		if at == nil {
			return found
		}
		reply = reply[at[1]-1:]
		list := json.NewDecoder(strings.NewReader(reply))
		_, _ = list.Token() // the bracket that was just matched
		for list.More() {
			var raw json.RawMessage
			if list.Decode(&raw) != nil {
				// What follows may be text that the model was quoting.
				return found
			}
			e := entry{string(raw), fields(raw)}
			id := strings.TrimSpace(field[string](e, "id"))
			found[id] = append(found[id], e)
		}
		reply = reply[list.InputOffset():]
	}
}

// fields reads an object. A key given twice gets no value, since either could be meant.
func fields(object json.RawMessage) map[string]json.RawMessage {
	d := json.NewDecoder(strings.NewReader(string(object)))
	if first, _ := d.Token(); first != json.Delim('{') {
		return nil
	}
	values := map[string]json.RawMessage{}
	for d.More() {
		token, _ := d.Token() // the object is known to be valid
		key, _ := token.(string)
		var value json.RawMessage
		_ = d.Decode(&value)
		if _, repeated := values[key]; repeated {
			value = nil
		}
		values[key] = value
	}
	return values
}

// field returns the zero value for a key that is missing or of another type.
func field[T any](e entry, key string) (value T) {
	if json.Unmarshal(e.values[key], &value) != nil {
		return *new(T)
	}
	return value
}

// on returns the reply's opinion of a leaf, not yet checked against the evidence.
func (a answers) on(id string) (opinion, error) {
	if len(a) == 0 {
		return opinion{}, errors.New("the reply was not the JSON that was asked for")
	}
	if len(a[id]) == 0 {
		return opinion{}, errors.New("the reply had no entry with this leaf's id")
	}
	o, err := readOpinion(a[id][0])
	for _, e := range a[id][1:] {
		if other, err := readOpinion(e); err != nil || other.Score != o.Score {
			return opinion{}, errors.New("the reply gave this leaf more than one verdict")
		}
	}
	return o, err
}

func readOpinion(e entry) (opinion, error) {
	o := opinion{Reason: plaintext.Cut(strings.TrimSpace(field[string](e, "reason")), maxReasonBytes)}
	verdict := strings.ToLower(strings.TrimSpace(field[string](e, "verdict")))
	fraction := field[float64](e, "fraction")
	switch inPart := fraction > 0 && fraction < 1; {
	case verdict != "pass" && verdict != "fail" && verdict != "partial":
		return o, fmt.Errorf(`the verdict must be given once, as "pass" or "fail", and was %q`, plaintext.Line(verdict, 40))
	case inPart != (verdict == "partial"):
		return o, errors.New(`"partial" and a "fraction" between 0 and 1 go together, and only for a Subtree leaf`)
	case inPart:
		o.Score = fraction
	case verdict == "pass":
		o.Score = 1
	}
	if o.Reason == "" {
		return o, errors.New(`the entry gave no "reason"`)
	}
	if c := field[*float64](e, "confidence"); c != nil && *c >= 0 && *c <= 1 {
		o.Confidence = c
	}
	o.Citations = field[[]rubric.Citation](e, "citations")
	switch {
	case o.Score > 0 && len(o.Citations) == 0:
		return o, errors.New(`a pass needs "citations": a list of objects with file, first_line, last_line and quote`)
	case len(o.Citations) > maxCitations:
		return o, fmt.Errorf("give at most %d citations", maxCitations)
	}
	return o, nil
}

// raw returns a leaf's only entry, or else the whole reply.
func (a answers) raw(id, reply string) string {
	if len(a[id]) != 1 {
		return reply
	}
	return a[id][0].text
}
