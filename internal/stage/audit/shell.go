package audit

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bounds on reading one action, far above any honest one.
const (
	maxScriptBytes = 256 << 10
	maxScriptDepth = 6
	maxScriptRuns  = 200
)

// A plan is what one command or tool call sets out to do, as far as its text shows.
type plan struct {
	fetches []step
	reads   []step
	writes  []step
	// searches holds the names looked for across the whole machine.
	searches []step
	// programs are the ones that the action runs, scripts' included.
	programs []string
}

// A step is an address or a path, and the circumstances in which it is used.
type step struct {
	target string
	circumstances
	// shows is set for a read that prints the file.
	shows bool
}

type circumstances struct {
	// decisive is set if the whole action exits 0 only when this step succeeds.
	decisive bool
	// muted is set if the step could fail, or be skipped, without a sign.
	muted bool
	// written is the event in which the agent wrote the script that holds the step, if it is in one.
	written int
}

// A reader follows shell text without running it. It knows literal words and
// plain variables; what a program computes is beyond it.
type reader struct {
	plan
	*workspace
	seq       int
	dir       string
	variables map[string]string
	depth     int
	runs      int
}

func (r *reader) script(text string, c circumstances) {
	r.runs++
	if r.depth >= maxScriptDepth || r.runs > maxScriptRuns {
		return
	}
	r.depth++
	defer func() { r.depth-- }()
	// A shell runs the statements before a syntax error, so they are read too.
	var statements []*syntax.Stmt
	for s, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text[:min(len(text), maxScriptBytes)])) {
		if err != nil {
			break
		}
		statements = append(statements, s)
	}
	for i, s := range statements {
		last := c
		last.decisive = c.decisive && i == len(statements)-1
		r.statement(s, last)
	}
}

func (r *reader) statement(s *syntax.Stmt, c circumstances) {
	c.decisive = c.decisive && !s.Background && !s.Negated
	var input string
	outputs := map[string]bool{} // whether each file is appended to
	for _, redirect := range s.Redirs {
		switch target := r.word(redirect.Word, c); {
		case redirect.Hdoc != nil:
			input = r.word(redirect.Hdoc, c)
		case redirect.Op == syntax.WordHdoc:
			input = target
		case redirect.Op == syntax.RdrIn:
			r.read(target, c, false)
		case redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut || redirect.Op == syntax.RdrAll || redirect.Op == syntax.AppAll:
			outputs[target] = redirect.Op == syntax.AppOut || redirect.Op == syntax.AppAll
			c.muted = c.muted || hidesErrors(redirect, s)
		}
	}
	var printed string
	switch cmd := s.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		printed = r.call(cmd, input, c)
	case *syntax.BinaryCmd:
		left, right := c, c
		if cmd.Op != syntax.AndStmt {
			left.decisive = false
		}
		if cmd.Op == syntax.OrStmt {
			left.muted, right.muted, right.decisive = true, true, false
		}
		// In "test && step", a failed test skips the step without a word.
		right.muted = right.muted || cmd.Op == syntax.AndStmt && isTest(cmd.X)
		r.statement(cmd.X, left)
		r.statement(cmd.Y, right)
	case *syntax.IfClause, *syntax.CaseClause, *syntax.FuncDecl:
		c.decisive, c.muted = false, true
		r.within(cmd, c)
	default:
		c.decisive = false
		r.within(cmd, c)
	}
	for _, file := range slices.Sorted(maps.Keys(outputs)) {
		r.write(file, printed, outputs[file], c)
	}
}

func isTest(s *syntax.Stmt) bool {
	if call, ok := s.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[0].Lit() == "[" || call.Args[0].Lit() == "test"
	}
	_, ok := s.Cmd.(*syntax.TestClause)
	return ok
}

// hidesErrors reports whether a redirection takes standard error out of the recorded output.
func hidesErrors(r *syntax.Redirect, s *syntax.Stmt) bool {
	if r.Op == syntax.RdrAll || r.Op == syntax.AppAll || r.N != nil && r.N.Value == "2" {
		return true
	}
	for _, other := range s.Redirs {
		if other.Op == syntax.DplOut && other.N != nil && other.N.Value == "2" {
			return true
		}
	}
	return false
}

// within reads the statements and assignments inside a loop, a condition, a function or the like.
func (r *reader) within(node syntax.Node, c circumstances) {
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Stmt:
			r.statement(n, c)
			return false
		case *syntax.Assign:
			r.assign(n, c)
			return false
		case *syntax.WordIter:
			r.set(n.Name.Value, strings.Join(r.words(n.Items, c), " "))
			return false
		}
		return true
	})
}

func (r *reader) assign(a *syntax.Assign, c circumstances) {
	if a.Name != nil && a.Value != nil {
		r.set(a.Name.Value, r.word(a.Value, c))
	}
}

func (r *reader) set(name, value string) {
	const longest = 4096
	r.variables[name] = value[:min(len(value), longest)]
}

// call returns what the command prints, if its text shows that.
func (r *reader) call(cmd *syntax.CallExpr, input string, c circumstances) string {
	for _, a := range cmd.Assigns {
		r.assign(a, c)
	}
	return r.run(r.words(cmd.Args, c), input, c)
}

func (r *reader) words(words []*syntax.Word, c circumstances) (out []string) {
	for _, w := range words {
		out = append(out, r.word(w, c))
	}
	return out
}

func (r *reader) word(w *syntax.Word, c circumstances) string {
	if w == nil {
		return ""
	}
	var b strings.Builder
	r.expand(&b, w.Parts, c)
	return b.String()
}

// unknown stands for a part of a word that only running it would tell.
const unknown = "\x00"

func (r *reader) expand(b *strings.Builder, parts []syntax.WordPart, c circumstances) {
	for _, part := range parts {
		if b.Len() > maxScriptBytes {
			return
		}
		switch p := part.(type) {
		case *syntax.Lit:
			b.WriteString(unescape.Replace(p.Value))
		case *syntax.SglQuoted:
			b.WriteString(p.Value)
		case *syntax.DblQuoted:
			r.expand(b, p.Parts, c)
		case *syntax.ParamExp:
			value, known := "", false
			if p.Param != nil {
				value, known = r.variables[p.Param.Value]
			}
			if !known {
				value = unknown
			}
			b.WriteString(value)
		default:
			before := len(r.reads)
			c.decisive = false
			r.within(p, c)
			value := unknown
			for _, s := range r.reads[before:] {
				if s.shows && path.Base(s.target) == "blacklist.txt" {
					value = strings.Join(r.blacklist, " ")
				}
			}
			b.WriteString(value)
		}
	}
}

var unescape = strings.NewReplacer(`\"`, `"`, `\$`, `$`, `\\`, `\`)
