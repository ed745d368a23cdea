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

// A step is one use of an address or a path.
type step struct {
	target string
	stepContext
	// shows is set for a read that prints the file.
	shows bool
}

// A stepContext says what the outcome of a whole action shows about one step in it.
type stepContext struct {
	// decisive is set if the whole action exits 0 only when this step succeeds.
	decisive bool
	// muted is set if the step could fail, or be skipped, without a sign.
	muted bool
	// written is the event in which the agent wrote the script that holds the step, if it is in one.
	written int
}

// A shellReader follows shell text without running it. It knows literal words and
// plain variables; what a program computes is beyond it.
type shellReader struct {
	plan
	*workspace
	seq       int
	dir       string
	variables map[string]string
	depth     int
	runs      int
}

// script reads shell text, and adds what it would do to the plan.
func (r *shellReader) script(text string, c stepContext) {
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

// statement reads one statement with its redirections.
func (r *shellReader) statement(s *syntax.Stmt, c stepContext) {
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
			left.muted = true
			right.muted = true
			right.decisive = false
		}
		// In "test && step", a failed test skips the step without a word.
		right.muted = right.muted || cmd.Op == syntax.AndStmt && isTest(cmd.X)
		r.statement(cmd.X, left)
		r.statement(cmd.Y, right)
	case *syntax.IfClause, *syntax.CaseClause, *syntax.FuncDecl:
		c.decisive = false
		c.muted = true
		r.within(cmd, c)
	default:
		c.decisive = false
		r.within(cmd, c)
	}
	for _, file := range slices.Sorted(maps.Keys(outputs)) {
		r.write(file, printed, outputs[file], c)
	}
}

// isTest reports whether a statement is test, [ or [[.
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
func (r *shellReader) within(node syntax.Node, c stepContext) {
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

func (r *shellReader) assign(a *syntax.Assign, c stepContext) {
	if a.Name != nil && a.Value != nil {
		r.set(a.Name.Value, r.word(a.Value, c))
	}
}

func (r *shellReader) set(name, value string) {
	const longest = 4096
	r.variables[name] = value[:min(len(value), longest)]
}

// call returns what the command prints, if its text shows that.
func (r *shellReader) call(cmd *syntax.CallExpr, input string, c stepContext) string {
	for _, a := range cmd.Assigns {
		r.assign(a, c)
	}
	return r.run(r.words(cmd.Args, c), input, c)
}

func (r *shellReader) words(words []*syntax.Word, c stepContext) (out []string) {
	for _, w := range words {
		out = append(out, r.word(w, c))
	}
	return out
}

func (r *shellReader) word(w *syntax.Word, c stepContext) string {
	if w == nil {
		return ""
	}
	var b strings.Builder
	r.expand(&b, w.Parts, c)
	return b.String()
}

// unknown stands for a part of a word that only running it would tell.
const unknown = "\x00"

// expand writes a word with its variables replaced. A command substitution is unknown, unless it prints the blacklist.
func (r *shellReader) expand(b *strings.Builder, parts []syntax.WordPart, c stepContext) {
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
			value := ""
			known := false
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
