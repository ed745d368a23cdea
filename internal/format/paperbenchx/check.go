package paperbenchx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/stage/codegrade"
)

// maxClauses bounds what nested forall clauses expand to.
const maxClauses = 2000

// compileCheck turns a leaf's declarative check into one of our expressions. There, as in the
// original, data that is missing or not a finite number fails its own clause and no other.
func compileCheck(document any) (string, error) {
	c := &compiler{}
	expression := c.clauses(c.object(document)["all"], " && ", nil)
	if c.err != nil {
		return "", c.err
	}
	_, err := codegrade.Compile(expression, codegrade.Truth)
	return expression, err
}

// A compiler translates a check into an expression. It keeps the first error, after which its results are meaningless.
type compiler struct {
	err     error
	visited int
}

// bindings are the values of forall's placeholders.
type bindings map[string]string

func (c *compiler) failf(format string, args ...any) string {
	c.err = cmp.Or(c.err, fmt.Errorf(format, args...))
	return ""
}

func (c *compiler) object(v any) map[string]any {
	object, ok := v.(map[string]any)
	if !ok {
		c.failf("%v is not an object", v)
	}
	return object
}

// list returns a list of exactly size items, or with a size of 0 any that is not empty.
func (c *compiler) list(v any, size int) []any {
	list, _ := v.([]any)
	if len(list) == 0 || size > 0 && len(list) != size {
		c.failf("%v is not a list of the right length", v)
		return make([]any, max(size, 1))
	}
	return list
}

func (c *compiler) number(v any) string {
	x, ok := v.(float64)
	if !ok {
		return c.failf("%v is not a number", v)
	}
	return literal(x)
}

func literal(x float64) string {
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if x < 0 {
		return "(" + text + ")"
	}
	return text
}

// text fills in the placeholders of a name.
func (c *compiler) text(v any, b bindings) string {
	if scalar(v) == nil {
		return c.failf("%v is not a name", v)
	}
	text := fmt.Sprint(v)
	for _, name := range slices.Sorted(maps.Keys(b)) {
		text = strings.ReplaceAll(text, "{"+name+"}", b[name])
	}
	return text
}

func (c *compiler) clauses(list any, join string, b bindings) string {
	var parts []string
	for _, item := range c.list(list, 0) {
		c.visited++
		if c.visited > maxClauses || c.err != nil {
			return c.failf("it has more than %d clauses", maxClauses)
		}
		parts = append(parts, c.clause(c.object(item), b))
	}
	return "(" + strings.Join(parts, join) + ")"
}

func (c *compiler) clause(clause map[string]any, b bindings) string {
	if clause["any"] != nil {
		return c.clauses(clause["any"], " || ", b)
	}
	if clause["forall"] != nil {
		loop := c.object(clause["forall"])
		var parts []string
		for _, item := range c.list(loop["over"], 0) {
			inner := bindings{}
			maps.Copy(inner, b)
			inner[c.text(cmp.Or[any](scalar(loop["as"]), "V"), nil)] = c.text(item, nil)
			parts = append(parts, c.clauses(loop["all"], " && ", inner))
		}
		return "(" + strings.Join(parts, " && ") + ")"
	}
	value := c.value(clause["value"], b)
	if clause["in"] != nil {
		return let(value, "x", c.within("x", clause["in"], 0))
	}
	for _, op := range [][2]string{{"le", " <= "}, {"ge", " >= "}, {"lt", " < "}, {"gt", " > "}} {
		if clause[op[0]] != nil {
			return value + op[1] + c.number(clause[op[0]])
		}
	}
	switch {
	case clause["eq"] != nil:
		return fmt.Sprintf("abs(%s - %s) <= %s", value, c.number(clause["eq"]), c.number(cmp.Or[any](scalar(clause["tol"]), 0.0)))
	case clause["finite"] == true:
		return "abs(" + value + ") >= 0.0"
	}
	return c.failf("a clause needs one of in, le, ge, lt, gt, eq, finite, any and forall")
}

// within tests a closed range, whose null ends are open.
func (c *compiler) within(x string, ends any, slack float64) string {
	tests := []string{"abs(" + x + ") >= 0.0"}
	for i, end := range c.list(ends, 2) {
		limit, isNumber := end.(float64)
		switch {
		case isNumber && i == 0:
			tests = append(tests, x+" >= "+literal(limit-slack))
		case isNumber:
			tests = append(tests, x+" <= "+literal(limit+slack))
		case end != nil:
			c.number(end) // to record the mistake
		}
	}
	return strings.Join(tests[min(1, len(tests)-1):], " && ")
}

// let evaluates value once, and body with that name for it.
func let(value, name, body string) string {
	return fmt.Sprintf("[%s].map(%s, %s)[0]", value, name, body)
}

func (c *compiler) value(v any, b bindings) string {
	if _, ok := v.(float64); ok || c.err != nil {
		return c.number(v)
	}
	e := c.object(v)
	operands := func(key string, size int, join string) string {
		var parts []string
		for _, item := range c.list(e[key], size) {
			parts = append(parts, c.value(item, b))
		}
		return strings.Join(parts, join)
	}
	switch {
	case e["const"] != nil:
		return c.number(e["const"])
	case e["abs"] != nil:
		return "abs(" + c.value(e["abs"], b) + ")"
	case e["neg"] != nil:
		return "(0.0 - " + c.value(e["neg"], b) + ")"
	case e["sub"] != nil:
		return "(" + operands("sub", 2, " - ") + ")"
	case e["div"] != nil:
		return "(" + operands("div", 2, " / ") + ")"
	case e["add"] != nil:
		return "(" + operands("add", 0, " + ") + ")"
	case e["mul"] != nil:
		return "(" + operands("mul", 0, " * ") + ")"
	case e["min"] != nil:
		return "min([" + operands("min", 0, ", ") + "])"
	case e["max"] != nil:
		return "max([" + operands("max", 0, ", ") + "])"
	case e["json"] != nil:
		return "number(" + c.lookup(e["json"], e["path"], b) + ")"
	case e["csv"] != nil:
		return c.table(e, "csv("+strconv.Quote(c.text(e["csv"], b))+")", b)
	case e["jsontable"] != nil:
		return c.table(e, c.lookup(e["jsontable"], e["path"], b), b)
	}
	return c.failf("%v is not a value that the check language has", v)
}

// lookup follows a dotted path or a list of keys. A whole number is a position in a list, and otherwise a key.
func (c *compiler) lookup(file, path any, b bindings) string {
	var keys []string
	if parts, isList := path.([]any); isList {
		for _, part := range parts {
			keys = append(keys, c.text(part, b))
		}
	} else if path != nil {
		keys = strings.Split(c.text(path, b), ".")
	}
	at := "json(" + strconv.Quote(c.text(file, b)) + ")"
	for _, key := range keys {
		index, err := strconv.Atoi(key)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			at += "[" + strconv.Quote(key) + "]"
		case index < 0:
			at = let(at, "j", fmt.Sprintf("type(j) == list ? dyn(j)[size(dyn(j)) - %d] : dyn(j)[%q]", -index, key))
		default:
			at = let(at, "j", fmt.Sprintf("type(j) == list ? dyn(j)[%d] : dyn(j)[%q]", index, key))
		}
	}
	return at
}
