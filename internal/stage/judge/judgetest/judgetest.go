// Package judgetest is a scripted judge for modeltest's server. It knows the
// judge's formats and nothing of the evidence: its verdicts are the caller's.
package judgetest

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/filetools"
	"github.com/reprise-eval/reprise/internal/model/modeltest"
	"github.com/reprise-eval/reprise/internal/task/rubric"
)

// A Leaf is one that a call asks about.
type Leaf struct{ ID, Category, Requirement string }

// An Entry is one verdict in the judge's reply format.
type Entry struct {
	ID         string            `json:"id"`
	Reason     string            `json:"reason"`
	Citations  []rubric.Citation `json:"citations"`
	Verdict    string            `json:"verdict"`
	Fraction   float64           `json:"fraction,omitempty"`
	Confidence float64           `json:"confidence"`
}

// Reply is an answer that gives these verdicts.
func Reply(entries ...Entry) modeltest.Answer {
	data, _ := json.Marshal(map[string]any{"verdicts": entries})
	return modeltest.Answer{Text: string(data)}
}

var leafLine = regexp.MustCompile(`(?m)^ *- LEAF "([^"]*)" \(([^)]*)\): (.*(?:\n +> .*)*)`)

// Leaves returns the leaves that a call asks about: none if it is not the judge's.
func Leaves(call modeltest.Call) (leaves []Leaf) {
	if len(call.Messages) == 0 {
		return nil
	}
	text := call.Messages[0].Text()
	at := strings.LastIndex(text, "# The leaves to judge")
	if at < 0 {
		return nil
	}
	for _, m := range leafLine.FindAllStringSubmatch(text[at:], -1) {
		leaves = append(leaves, Leaf{m[1], m[2], m[3]})
	}
	return leaves
}

// Script answers as a judge that passes the requirements for which passes is true,
// in both procedures. It cites the first suitable line that it was shown, and fails a
// leaf if there is none. Given tools, it takes two turns with them in each batch: a
// search, and then a page each of three source files and the end of the log.
func Script(passes func(requirement string) bool) func(modeltest.Call) modeltest.Answer {
	return func(call modeltest.Call) modeltest.Answer {
		leaves := Leaves(call)
		if len(leaves) == 0 {
			return modeltest.Answer{Text: "This is not a question for the judge."}
		}
		blocks := fenced(call)
		switch usesTools := len(call.Tools) > 0 && !call.NoToolCalls; {
		case strings.HasPrefix(call.System, "You choose the files"):
			return modeltest.Answer{Text: strings.Join(listedFiles(blocks), "\n")}
		case strings.HasPrefix(call.System, "You restate"):
			return modeltest.Answer{Text: blocks[0].text}
		case usesTools && call.Turn() == 0:
			return modeltest.Tool(filetools.SearchTool, map[string]any{"query": "=", "path": "submission"})
		case usesTools && call.Turn() == 1:
			return read(blocks)
		}
		var entries []Entry
		for _, leaf := range leaves {
			e := Entry{ID: leaf.ID, Reason: "The script fails it.", Citations: []rubric.Citation{}, Verdict: "fail", Confidence: 1}
			if passes(leaf.Requirement) {
				e.Reason = "The script would pass it, but was shown nothing to cite."
				if c, ok := cite(blocks, leaf.Category); ok {
					e.Reason = "The script passes it."
					e.Verdict = "pass"
					e.Citations = []rubric.Citation{c}
				}
			}
			entries = append(entries, e)
		}
		return Reply(entries...)
	}
}

// A block is fenced text.
type block struct{ label, text string }

func fenced(call modeltest.Call) (blocks []block) {
	for _, m := range call.Messages {
		for rest, found := m.Text(), m.Role != model.Assistant; found; {
			var header, text string
			_, rest, found = strings.Cut(rest, "<<<data ")
			if found {
				header, rest, _ = strings.Cut(rest, "\n")
				tag, label, _ := strings.Cut(header, " ")
				text, rest, _ = strings.Cut(rest, "\ndata "+tag+">>>")
				blocks = append(blocks, block{label, text})
			}
		}
	}
	return blocks
}

func listedFiles(blocks []block) (names []string) {
	for _, b := range blocks {
		for line := range strings.Lines(b.text) {
			if b.label != "list of files" {
				break
			}
			if name, _, ok := strings.Cut(line, " ("); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

func isCode(name string) bool {
	return strings.HasPrefix(name, "submission/") &&
		slices.Contains([]string{".py", ".sh", ".ipynb", ".go", ".c", ".cpp", ".jl", ".R"}, path.Ext(name))
}

func read(blocks []block) modeltest.Answer {
	code := slices.DeleteFunc(listedFiles(blocks), func(name string) bool { return !isCode(name) })
	answer := modeltest.Tool(filetools.ReadTool, map[string]any{"path": "logs/replay.log", "start_line": -20})
	for _, name := range code[:min(len(code), 3)] {
		answer.ToolCalls = append(answer.ToolCalls, modeltest.Tool(filetools.ReadTool, map[string]any{"path": name}).ToolCalls...)
	}
	return answer
}

var (
	numberedLine = regexp.MustCompile(`(?m)^(\d+)\|…?\s*(\S.{5,120})`)
	words        = regexp.MustCompile(`(\w.*){3}`)
	// statement is a line that is surely code.
	statement = regexp.MustCompile(`^(import |from \S+ import |def |python|echo |printf |mkdir |set -|[\w.]+ ?= ?\S|[\w.]+\()`)
)

func cite(blocks []block, category string) (rubric.Citation, bool) {
	aboutRun := slices.Contains([]string{rubric.CodeExecution, rubric.Execution, rubric.ResultAnalysis, rubric.Validation}, category)
	for _, b := range blocks {
		fromRun := strings.HasPrefix(b.label, "regenerated") ||
			strings.HasSuffix(b.label, "/replay.log") && strings.HasPrefix(b.label, "logs")
		if aboutRun && !fromRun || !aboutRun && !isCode(b.label) {
			continue
		}
		inString := false
		for line := range strings.Lines(b.text) {
			inString = inString != (strings.Count(line, `"""`) == 1)
			if inString {
				continue
			}
			m := numberedLine.FindStringSubmatch(line)
			if m != nil && len(strings.Join(strings.Fields(m[2]), "")) >= 6 && words.MatchString(m[2]) &&
				(aboutRun || statement.MatchString(m[2])) {
				n, _ := strconv.Atoi(m[1])
				return rubric.Citation{File: b.label, FirstLine: n, LastLine: n, Quote: m[2]}, true
			}
		}
	}
	return rubric.Citation{}, false
}
