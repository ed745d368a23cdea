package filetools

import (
	"slices"
	"testing"
)

// An array's shape fits its values, and a slice selects each of them at most once.
func FuzzArrays(f *testing.F) {
	f.Add([]byte(`{"a": [[1, 2], [3, null]], "b": [{"c": 1}, {"c": "2"}], "d": [[1], []]}`), "[-1, ::2]")
	f.Add([]byte("a;b\n1,5;x\n2;\n"), "1:")
	f.Fuzz(func(t *testing.T, data []byte, index string) {
		for _, parse := range []func([]byte) ([]array, error){parseNPZ, parseColumns, parseLists} {
			arrays, _ := parse(data)
			for _, a := range arrays {
				a.summary()
				if a.problem != nil {
					continue
				}
				offsets, _ := selectOffsets(a.Shape, index)
				if n := len(offsets); n > 0 &&
					(offsets[0] < 0 || offsets[n-1] >= len(a.Values) || !slices.IsSorted(offsets) || len(slices.Compact(offsets)) < n) {
					t.Errorf("%v of the shape %v, with %d values", offsets, a.Shape, len(a.Values))
				}
			}
		}
	})
}
