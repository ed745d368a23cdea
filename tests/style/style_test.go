// Package style_test holds the Go code to a rule of plainness that no linter has.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// hidesSideEffect reports whether the statement before an if's semicolon does something that the condition does not test.
// It may declare variables, or assign the results of one expression if the condition tests its err or ok.
func hidesSideEffect(init ast.Stmt, condition ast.Expr) bool {
	assignment, isAssignment := init.(*ast.AssignStmt)
	switch {
	case init == nil, isAssignment && assignment.Tok == token.DEFINE:
		return false
	case !isAssignment, assignment.Tok != token.ASSIGN, len(assignment.Rhs) > 1, condition == nil:
		return true
	}
	for _, target := range assignment.Lhs {
		if name, ok := target.(*ast.Ident); ok && (name.Name == "err" || name.Name == "ok") && mentions(condition, name.Name) {
			return false
		}
	}
	return true
}

func mentions(e ast.Expr, name string) bool {
	for node := range ast.Preorder(e) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name == name {
			return true
		}
	}
	return false
}

// hiddenSideEffects returns their places in a file. source is as for parser.ParseFile.
func hiddenSideEffects(t *testing.T, name string, source any) (places []token.Position) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		hidden := false
		switch s := node.(type) {
		case *ast.IfStmt:
			hidden = hidesSideEffect(s.Init, s.Cond)
		case *ast.SwitchStmt:
			hidden = hidesSideEffect(s.Init, nil)
		}
		if hidden {
			places = append(places, files.Position(node.Pos()))
		}
	}
	return places
}

func TestTheRule(t *testing.T) {
	for statement, want := range map[string]int{
		"if book(spent); err != nil {}":    1,
		"if n++; n > 3 {}":                 1,
		"if a.b = c; err != nil {}":        1,
		"switch x = f(); {}":               1,
		"if err := f(); err != nil {}":     0,
		"if a.b, err = f(); err != nil {}": 0,
	} {
		if got := hiddenSideEffects(t, "example.go", "package p; func _() {"+statement+"}"); len(got) != want {
			t.Errorf("%s: found %d, want %d", statement, len(got), want)
		}
	}
}

func TestNoIfHidesASideEffect(t *testing.T) {
	err := filepath.WalkDir("../..", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == "jobs" || entry.Name() == ".git" || entry.Name() == ".cache") {
			return fs.SkipDir
		}
		if !entry.IsDir() && strings.HasSuffix(name, ".go") {
			for _, place := range hiddenSideEffects(t, name, nil) {
				t.Errorf("%s: give the statement before the semicolon a line of its own", place)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
