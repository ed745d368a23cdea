package codegrade

import (
	"regexp"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// namesLookedFor lists the fields, columns and phrases that an expression looks for, innermost first. What it forbids is left out.
func namesLookedFor(e ast.NavigableExpr) (names []string) {
	if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.LogicalNot {
		return nil
	}
	for _, child := range e.Children() {
		names = append(names, namesLookedFor(child)...)
	}
	switch e.Kind() {
	case ast.SelectKind:
		names = append(names, e.AsSelect().FieldName())
	case ast.CallKind:
		for _, arg := range e.AsCall().Args() {
			if arg.Kind() != ast.LiteralKind {
				continue
			}
			text, _ := arg.AsLiteral().(types.String)
			switch e.AsCall().FunctionName() {
			case "column", "contains", "startsWith", "endsWith", operators.Index, "operator in", operators.Equals:
				names = append(names, string(text))
			case "find", "findAll", "matches":
				if pattern, err := regexp.Compile(string(text)); err == nil {
					prefix, _ := pattern.LiteralPrefix()
					names = append(names, prefix)
				}
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
