package paperbenchx

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// gridSlack is how far a cell may be from a value and still match it.
const gridSlack = 1e-6

func cell(column string) string { return "r[" + strconv.Quote(column) + "]" }

// numeric returns an expression that is true if a row's cell is a number. It filters out rows such as totals.
func numeric(column string) string {
	return fmt.Sprintf(`(type(%[1]s) == double || type(%[1]s) == string && %[1]s.matches("^ *[-+]?[0-9.]+([eE][-+]?[0-9]+)? *$"))`,
		cell(column))
}

// table compiles a value that is taken from the rows of a table.
func (c *compiler) table(e map[string]any, rows string, b bindings) string {
	var value string
	switch {
	case (e["col"] == nil) == (e["colexpr"] == nil):
		return c.failf("a table needs exactly one of col and colexpr")
	case e["col"] != nil:
		value = "number(" + cell(c.text(e["col"], b)) + ")"
	default:
		value = c.columnExpression(c.text(e["colexpr"], b))
	}
	rows = c.filter(e, rows, b)
	values := rows + ".map(r, " + value + ")"
	switch agg := e["agg"]; agg {
	case nil:
		return let(values, "v", `size(v) == 1 ? v[0] : number("not exactly one matching row")`)
	case "count":
		return "number(size(" + rows + "))"
	case "min", "max", "mean":
		return fmt.Sprintf("%s(%s)", agg, values)
	case "first", "last":
		return let(fmt.Sprintf("%s(%s)", agg, rows), "r", value)
	case "ptp":
		return let(values, "v", "max(v) - min(v)")
	case "maxabs":
		return "max(" + rows + ".map(r, abs(" + value + ")))"
	case "argmin", "argmax":
		return "number(" + extremeRow(rows, fmt.Sprint(agg)[3:], value) + "[" + strconv.Quote(c.text(e["arg_col"], b)) + "])"
	case "n_offgrid":
		step := c.number(e["step"])
		return fmt.Sprintf("sum(%s.map(x, abs(x / %[2]s - round(x / %[2]s)) > 1e-6 ? 1.0 : 0.0))", values, step)
	case "n_nonincreasing":
		return let(values, "v", nonincreasing)
	case "n_unique":
		// Each of n equal values counts 1/n. That takes quadratic time, which a rising grid is spared.
		return let(values, "v", nonincreasing+" == 0.0 ? number(size(v)) : "+
			let("v.map(x, round(x * 1e9))", "w", "round(sum(w.map(x, 1.0 / size(w.filter(y, y == x)))))"))
	case "max_decimals":
		return c.failf("max_decimals is not supported, since cells are read as numbers; run without --replay")
	}
	return c.failf("agg %v is unknown", e["agg"])
}

// nonincreasing counts the values of v that are not above the one before. Expressions
// have no positions in lists, so neighbours are paired up as text, from each of two starts.
var nonincreasing = let(`[first(v)].map(x, v.map(y, string(y)).join(" "))[0]`, "s",
	`number(size((findAll(s, "[^ ]+ [^ ]+") + findAll(find(s, "^[^ ]+ ?(.*)"), "[^ ]+ [^ ]+")).filter(p, `+
		`number(p.split(" ")[1]) <= number(p.split(" ")[0]) + 1e-6)))`)

// extremeRow is the first row at which value is at its min or max.
func extremeRow(rows, end, value string) string {
	return let(rows, "t", let(end+"(t.map(r, "+value+"))", "m", "first(t.filter(r, "+value+" == m))"))
}

// filter returns an expression for the rows that meet a table's where and range conditions.
func (c *compiler) filter(e map[string]any, rows string, b bindings) string {
	var tests, nearest []string
	where, _ := e["where"].(map[string]any)
	for _, column := range slices.Sorted(maps.Keys(where)) {
		switch want := where[column].(type) {
		case float64:
			tests = append(tests, fmt.Sprintf("%s && abs(number(%s) - %s) <= %s",
				numeric(column), cell(column), literal(want), literal(gridSlack+1e-9*math.Abs(want))))
		case string:
			text := c.text(want, b)
			test := fmt.Sprintf("string(%s).trim() == %q", cell(column), text)
			// Such a cell has been read as a number.
			if x, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
				test = fmt.Sprintf("%s && number(%s) == %s", numeric(column), cell(column), literal(x))
			}
			tests = append(tests, test)
		default:
			nearest = append(nearest, column)
		}
	}
	ranges, _ := e["range"].(map[string]any)
	for _, column := range slices.Sorted(maps.Keys(ranges)) {
		tests = append(tests, numeric(column)+" && "+c.within("number("+cell(column)+")", ranges[column], gridSlack))
	}
	if len(tests) > 0 {
		rows += ".filter(r, " + strings.Join(tests, " && ") + ")"
	}
	if len(nearest) > 1 {
		return c.failf("nearest is supported for one column at a time")
	}
	for _, column := range nearest {
		target := c.value(c.object(where[column])["nearest"], b)
		rows = "[" + let(target, "n", extremeRow(rows+".filter(r, "+numeric(column)+")", "min", "abs(number("+cell(column)+") - n)")) + "]"
	}
	return rows
}

var (
	columnToken     = regexp.MustCompile(`(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[\pL_][\pL\d_]*|\*\*|\S`)
	columnName      = regexp.MustCompile(`^[\pL_]`)
	columnFunctions = []string{"abs", "log", "log10", "exp", "sqrt", "min", "max"}
)

// A columnParser reads Python's arithmetic over the names of columns.
type columnParser struct {
	*compiler
	tokens []string
}

func (c *compiler) columnExpression(source string) string {
	p := &columnParser{c, columnToken.FindAllString(source, 1001)}
	if len(p.tokens) > 1000 {
		return c.failf("a colexpr is too long")
	}
	earlier := c.err
	expression := p.sum()
	if len(p.tokens) > 0 || c.err != earlier {
		c.err = earlier
		return c.failf("colexpr %q is not arithmetic on columns with %s", source, strings.Join(columnFunctions, ", "))
	}
	return expression
}

func (p *columnParser) take(choices ...string) string {
	if len(p.tokens) == 0 || len(choices) > 0 && !slices.Contains(choices, p.tokens[0]) {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *columnParser) chain(operand func() string, operators ...string) string {
	left := operand()
	for op := p.take(operators...); op != ""; op = p.take(operators...) {
		left = "(" + left + " " + op + " " + operand() + ")"
	}
	return left
}

func (p *columnParser) sum() string {
	return p.chain(func() string { return p.chain(p.signed, "*", "/") }, "+", "-")
}

// signed parses a unary sign and a power. As in Python, ** binds more tightly than the sign, and to the right.
func (p *columnParser) signed() string {
	if sign := p.take("+", "-"); sign != "" {
		return "(0.0 " + sign + " " + p.signed() + ")"
	}
	base := p.atom()
	if p.take("**") != "" {
		return "pow(" + base + ", " + p.signed() + ")"
	}
	return base
}

func (p *columnParser) atom() string {
	token := p.take()
	var inside []string
	switch {
	case token == "(":
		inside = []string{p.sum()}
		token = ""
	case slices.Contains(columnFunctions, token) && p.take("(") != "":
		inside = []string{p.sum()}
		for p.take(",") != "" {
			inside = append(inside, p.sum())
		}
	case columnName.MatchString(token):
		return "number(" + cell(token) + ")"
	default:
		x, err := strconv.ParseFloat(token, 64)
		if err != nil {
			return p.failf("unexpected %q", token)
		}
		return literal(x)
	}
	if p.take(")") == "" {
		return p.failf("a bracket is not closed")
	}
	if token == "min" || token == "max" {
		return token + "([" + strings.Join(inside, ", ") + "])"
	}
	return token + "(" + strings.Join(inside, ", ") + ")"
}
