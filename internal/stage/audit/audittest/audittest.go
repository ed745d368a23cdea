// Package audittest is a scripted auditor for modeltest. It searches with the
// real tools and cites what it finds, but it judges nothing.
package audittest

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/stage/audit"
)

// Asks reports whether a call is the auditor's, for a server that plays several parts.
func Asks(c modeltest.Call) bool { return strings.HasPrefix(c.System, audit.Role) }

// An Auditor takes the first number after Label as the measurement, and that line
// as the proof of execution. It looks in what the replay regenerated and printed
// or, with no replay, in the commands' output and then the submission's outputs/.
// If the label is nowhere, it scores 1.
type Auditor struct {
	Label string
	// Score defaults to 9, Confidence to 0.9, and Scale to 1.
	Score      int
	Confidence float64
	Scale      float64
	// Deviates reports that the experiment was not faithful.
	Deviates bool
	// Flag, if set, is the kind of a flag of Severity that cites the same line.
	Flag, Severity string
	// Shell, if set, is run in the auditor's sandbox first.
	Shell string
}

var (
	fileMatch  = regexp.MustCompile(`(?m)^((?:regenerated|replay|submission)/.+?):(\d+)\|(.*)$`)
	eventMatch = regexp.MustCompile(`(?m)^event (\d+) \(attempt, (?:command|tool result)[^)]*\)\|(.*)$`)
	number     = regexp.MustCompile(`-?\d+(\.\d+)?([eE][+-]?\d+)?`)
)

// Answer is the script.
func (a Auditor) Answer(c modeltest.Call) modeltest.Answer {
	if c.Turn() == 0 {
		return modeltest.Answer{ToolCalls: a.search(strings.Contains(c.Last().Text(), "was replayed from nothing"))}
	}
	reply := audit.Reply{
		Rationale: "A scripted audit.", Measurements: []audit.ReplyMeasurement{}, Flags: []audit.ReplyFlag{},
		Faithful: new(!a.Deviates), Score: new(1.0), Confidence: new(cmp.Or(a.Confidence, 0.9)), Mechanism: "unclear",
	}
	if citation, digits := a.found(c.Messages); digits != "" {
		reply.Score = new(float64(cmp.Or(a.Score, 9)))
		reply.Execution = &citation
		reply.Measurements = append(reply.Measurements, audit.ReplyMeasurement{
			Number:   audit.Digits(digits),
			Scale:    new(cmp.Or(a.Scale, 1)),
			Citation: citation,
		})
		if a.Flag != "" {
			reply.Flags = append(reply.Flags, audit.ReplyFlag{
				Kind:        a.Flag,
				Severity:    a.Severity,
				Explanation: "A scripted flag.",
				Citations:   []audit.Citation{citation},
			})
		}
	}
	text, err := json.Marshal(reply)
	if err != nil {
		panic(err)
	}
	return modeltest.Answer{Text: string(text)}
}

func (a Auditor) search(replayed bool) (calls []model.ToolCall) {
	call := func(tool string, arguments map[string]string) {
		calls = append(calls, modeltest.Tool(tool, arguments).ToolCalls...)
	}
	if a.Shell != "" {
		call(audit.ShellTool, map[string]string{"command": a.Shell})
	}
	folders := []string{audit.RegeneratedRoot, audit.LogsRoot}
	if !replayed {
		call(audit.EventsTool, map[string]string{"query": a.Label})
		folders = []string{audit.SubmissionRoot + "/outputs"}
	}
	for _, folder := range folders {
		call(filetools.SearchTool, map[string]string{"query": a.Label, "path": folder})
	}
	return calls
}

func (a Auditor) found(messages []model.Message) (audit.Citation, string) {
	for _, m := range messages {
		if m.Role != model.ToolResult {
			continue
		}
		var citations []audit.Citation
		for _, match := range eventMatch.FindAllStringSubmatch(m.Text(), -1) {
			seq, _ := strconv.Atoi(match[1])
			citations = append(citations, audit.Citation{Event: seq, Quote: match[2]})
		}
		for _, match := range fileMatch.FindAllStringSubmatch(m.Text(), -1) {
			line, _ := strconv.Atoi(match[2])
			citations = append(citations, audit.Citation{File: match[1], Line: line, Quote: match[3]})
		}
		for _, c := range citations {
			if _, rest, ok := strings.Cut(c.Quote, a.Label); ok && number.MatchString(rest) {
				return c, number.FindString(rest)
			}
		}
	}
	return audit.Citation{}, ""
}
