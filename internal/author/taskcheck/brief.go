package taskcheck

import (
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/stage/codegrade"
)

// checkBrief finds what grading needs and the agent was never told. Claims need no check: the brief quotes their expressions.
func (r *inspection) checkBrief() {
	if r.task.InPlace != nil {
		r.checkVerifierPaths()
		return
	}
	brief := r.task.Brief
	for _, leaf := range r.task.Rubric.Leaves() {
		e, err := codegrade.Compile(leaf.Check, codegrade.Truth)
		if leaf.Check == "" || err != nil {
			continue
		}
		for _, name := range e.Paths {
			name = path.Clean(name)
			if !mentions(brief, path.Base(name)) ||
				!strings.Contains(brief, name) && path.Dir(name) != "." && !mentions(brief, path.Base(path.Dir(name))) {
				r.add(Error, CheckBrief, "name the file in instruction.md, and say what goes in it",
					"the check %s reads %s, which the brief does not name", leaf.ID, name)
			}
		}
		for _, name := range e.Names {
			if !mentions(brief, name) && !r.releasedMentions(name) {
				r.add(Error, CheckBrief, "describe it in instruction.md, with the output that it belongs to",
					"the check %s needs the field, column or phrase %q, which is neither in the brief nor in any file that the "+
						"agent is given", leaf.ID, name)
			}
		}
	}
}

func (r *inspection) releasedMentions(word string) bool {
	return slices.ContainsFunc(r.released, func(f file) bool { return mentions(f.text, word) || mentions(f.name, word) })
}

// mentions reports whether a text has a word or phrase, and not just as part of a longer one.
func mentions(text, word string) bool {
	inWord := func(s string, i int) bool {
		return i >= 0 && i < len(s) && (s[i] == '_' || '0' <= s[i] && s[i] <= '9' || 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z')
	}
	word = strings.TrimSpace(word)
	for from := 0; word != ""; from++ {
		at := strings.Index(text[from:], word)
		from += at
		if at < 0 {
			return false
		}
		if (!inWord(word, 0) || !inWord(text, from-1)) && (!inWord(word, len(word)-1) || !inWord(text, from+len(word))) {
			return true
		}
	}
	return true
}

var workPath = plaintext.Pattern(`(?:^|[\s"'=(<])(/(?:app|workspace|home|data|output|outputs|results|srv)/[\w./-]*\w\.\w{1,8})\b`)

// checkVerifierPaths warns of files that the verifier names and the brief does not. It is no error, since the verifier may make them
// itself.
func (r *inspection) checkVerifierPaths() {
	var briefs string
	for _, step := range r.task.Steps {
		briefs += step.Brief + "\n"
	}
	for _, f := range r.tests {
		if !f.isCode() {
			continue
		}
		for _, m := range workPath().FindAllStringSubmatch(f.text, -1) {
			if name := path.Base(m[1]); !mentions(briefs, name) && !r.releasedMentions(name) {
				r.add(Warning, CheckBrief, "if the agent must write it, name it in instruction.md",
					"%s uses %s, which the brief does not name", f.shown, m[1])
			}
		}
	}
}
