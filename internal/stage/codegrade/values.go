package codegrade

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

func isNumber(v ref.Val) bool {
	t := v.Type()
	return t == types.DoubleType || t == types.IntType || t == types.UintType
}

func isNumericText(v ref.Val) bool {
	s, ok := v.(types.String)
	if !ok {
		return false
	}
	_, err := datafile.Number(string(s))
	return err == nil || isInvalidNumber(v)
}

// isInvalidNumber reports whether v is meant as a number but cannot be used as one.
func isInvalidNumber(v ref.Val) bool {
	s, isText := v.(types.String)
	if !isText {
		_, err := toNumber(v)
		return isNumber(v) && err != nil
	}
	_, err := datafile.Number(string(s))
	_, invalid := errors.AsType[datafile.Invalid](err)
	_, percent := datafile.Percentage(string(s))
	return invalid || percent
}

// toNumber accepts a finite number, or text that is wholly one.
func toNumber(v ref.Val) (float64, error) {
	switch v := v.(type) {
	case *types.Err:
		return 0, v
	case types.Int:
		return float64(v), nil
	case types.Uint:
		return float64(v), nil
	case types.String:
		return datafile.Number(string(v))
	case types.Double:
		if x := float64(v); !math.IsNaN(x) && !math.IsInf(x, 0) {
			return x, nil
		}
		return 0, fmt.Errorf("%v is not finite", v)
	}
	return 0, fmt.Errorf("%s is not a number", describe(v))
}

func toNumbers(a, b ref.Val) (x, y float64, err error) {
	x, err = toNumber(a)
	if err != nil {
		return x, 0, err
	}
	y, err = toNumber(b)
	return x, y, err
}

func toList(v ref.Val, convert func(ref.Val) (float64, error)) ([]float64, error) {
	list, ok := v.(traits.Lister)
	if !ok {
		return nil, fmt.Errorf("%s is not a list", describe(v))
	}
	var xs []float64
	for it := list.Iterator(); it.HasNext() == types.True; {
		x, err := convert(it.Next())
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", len(xs)+1, err)
		}
		xs = append(xs, x)
	}
	return xs, nil
}

// finite returns x, or an error if it is not finite. format and args say what x is.
func finite(x float64, format string, args ...any) ref.Val {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return types.NewErr(format+" is not finite", args...)
	}
	return types.Double(x)
}

// describe names a value in a message.
func describe(v ref.Val) string {
	switch v := v.(type) {
	case types.String:
		return strconv.Quote(plaintext.Line(string(v), 60))
	case types.Null:
		return "null"
	case traits.Lister:
		return "a list"
	case traits.Mapper:
		return "an object"
	}
	return fmt.Sprint(v)
}
