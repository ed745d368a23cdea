package codegrade

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// maxCost stops a runaway expression. It counts operations, not seconds, so a busy machine gives the same grade.
var maxCost uint64 = 100_000_000

// costs charges our functions for what they go through. CEL would count each call as
// one step, and so never stop xs.all(x, x < mean(xs)) over a million items.
type costs struct{}

func (costs) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	const itemsAStep = 10
	switch function {
	case "mean", "median", "std", "sum", "min", "max", "column", "find", "findAll", "operator in":
	case "operator ==", "operator !=":
		if args[0].Type() != args[1].Type() {
			return nil
		}
	default:
		return nil
	}
	items := 0
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			items += len(arg)
		case traits.Lister:
			items += int(arg.Size().(types.Int))
		}
	}
	return new(uint64(1 + items/itemsAStep))
}
