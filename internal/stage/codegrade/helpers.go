package codegrade

import (
	"math"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/report/stats"
)

// helpers are the functions that read no file. Lists are declared as dyn: CEL
// would check a list by its first item, and hide why that one is unusable.
func helpers() []cel.EnvOption {
	list := cel.ListType(cel.DynType)
	text := cel.StringType
	return []cel.EnvOption{
		aggregate("mean", 1, stats.Mean), aggregate("median", 1, stats.Median), aggregate("std", 2, stats.StdDev),
		aggregate("sum", 1, stats.Sum), aggregate("min", 1, slices.Min), aggregate("max", 1, slices.Max),
		unary("number", func(x float64) float64 { return x }), unary("abs", math.Abs), unary("sqrt", math.Sqrt),
		unary("exp", math.Exp), unary("log", math.Log), unary("log10", math.Log10), unary("round", math.Round),
		binary("pow", math.Pow), binary("min", math.Min), binary("max", math.Max),
		function("percent", cel.DoubleType, percent, cel.DynType),
		function("first", cel.DynType, func(args ...ref.Val) ref.Val { return end(args[0], "first") }, cel.DynType),
		function("last", cel.DynType, func(args ...ref.Val) ref.Val { return end(args[0], "last") }, cel.DynType),
		function("column", list, column, cel.DynType, text),
		function("find", text, find, text, text),
		function("findAll", cel.ListType(text), findAll, text, text),
	}
}

// function declares a CEL function with one overload.
func function(name string, out *cel.Type, call func(...ref.Val) ref.Val, in ...*cel.Type) cel.EnvOption {
	id := name
	for _, t := range in {
		id += "_" + t.String()
	}
	return cel.Function(name, cel.Overload(id, in, out, cel.FunctionBinding(call)))
}

// aggregate declares a function that reduces a list of at least fewest numbers to one.
func aggregate(name string, fewest int, reduce func([]float64) float64) cel.EnvOption {
	return function(name, cel.DoubleType, func(args ...ref.Val) ref.Val {
		xs, err := toList(args[0], toNumber)
		if err != nil {
			return types.NewErr("%s: %w", name, err)
		}
		if len(xs) < fewest {
			return types.NewErr("%s needs at least %d values and got %d", name, fewest, len(xs))
		}
		return finite(reduce(xs), "the %s", name)
	}, cel.DynType)
}

func unary(name string, f func(float64) float64) cel.EnvOption {
	return function(name, cel.DoubleType, func(args ...ref.Val) ref.Val {
		x, err := toNumber(args[0])
		if err != nil {
			return types.WrapErr(err)
		}
		return finite(f(x), "%s(%v)", name, x)
	}, cel.DynType)
}

func binary(name string, f func(x, y float64) float64) cel.EnvOption {
	return function(name, cel.DoubleType, func(args ...ref.Val) ref.Val {
		x, y, err := toNumbers(args[0], args[1])
		if err != nil {
			return types.WrapErr(err)
		}
		return finite(f(x, y), "%s(%v, %v)", name, x, y)
	}, cel.DynType, cel.DynType)
}

func percent(args ...ref.Val) ref.Val {
	if s, ok := args[0].(types.String); ok {
		if x, ok := datafile.Percentage(string(s)); ok {
			return types.Double(x)
		}
	}
	return types.NewErr("%s is not a number with a percent sign", describe(args[0]))
}

// end returns a list's item at the end that which names: "first" or "last".
func end(v ref.Val, which string) ref.Val {
	list, ok := v.(traits.Lister)
	if !ok {
		return types.NewErr("%s: %s is not a list", which, describe(v))
	}
	n := list.Size().(types.Int)
	switch {
	case n == 0:
		return types.NewErr("the list is empty, so it has no %s item", which)
	case which == "first":
		return list.Get(types.IntZero)
	}
	return list.Get(n - 1)
}

// column is CEL's column(rows, name). It refuses a table in which a row seems not to be data, such as a total.
func column(args ...ref.Val) ref.Val {
	rows, ok := args[0].(traits.Lister)
	if !ok {
		return types.NewErr("column: %s is not a list of rows", describe(args[0]))
	}
	var cells []ref.Val
	for it := rows.Iterator(); it.HasNext() == types.True; {
		next := it.Next()
		if r, ok := next.Value().(*row); ok && r.doubts[r] != "" && rows.Size() != types.IntOne {
			return types.NewErr("column: %s; leave it out of the file, or filter it out", r.doubts[r])
		}
		row, ok := next.(traits.Mapper)
		if !ok {
			return types.NewErr("column: item %d is %s, not a row", len(cells)+1, describe(next))
		}
		if row.Contains(args[1]) != types.True {
			return row.Get(args[1])
		}
		cells = append(cells, row.Get(args[1]))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, cells)
}
