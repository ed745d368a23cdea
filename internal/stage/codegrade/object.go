package codegrade

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/text/unicode/norm"

	"github.com/reprise-eval/reprise/internal/datafile"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// adapter shows a parsed file to CEL, converting each part only when it is used.
// An Invalid part is an error for the expressions that touch it, and for no other.
type adapter struct {
	file string
	// missed is set to the last key that was not found, since CEL's error does not say which keys there are.
	missed *miss
}

// A miss is a key that an object does not have.
type miss struct {
	key string
	in  members
}

func (m miss) String() string {
	return fmt.Sprintf("no such key: %s; %s", m.key, plaintext.Suggest(m.key, m.in.names()))
}

func (a *adapter) NativeToValue(v any) ref.Val {
	switch v := v.(type) {
	case datafile.Invalid:
		return types.NewErr("%s: %s", a.file, v.Reason)
	case map[string]any:
		return &object{a, jsonObject(v)}
	case *row:
		return &object{a, v}
	case []any:
		return types.NewDynamicList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}

// members are those of a JSON object or of a table's row.
type members interface {
	get(name string) (any, bool)
	// names is sorted, so that a result never depends on chance.
	names() []string
	size() int
}

type jsonObject map[string]any

func (o jsonObject) get(name string) (v any, ok bool) {
	// macOS spells accents as separate characters.
	if v, ok := o[name]; ok {
		return v, true
	}
	if v, ok := o[norm.NFD.String(name)]; ok {
		return v, true
	}
	v, ok = o[norm.NFC.String(name)]
	return v, ok
}

func (o jsonObject) names() []string { return slices.Sorted(maps.Keys(o)) }
func (o jsonObject) size() int       { return len(o) }

// A row shares its header with the others: a map for each would take many times the room of the cells.
type row struct {
	*header
	cells []any
}

// A header finds columns by name, and else in another letter case or another spelling of their accents.
type header struct {
	exact, folded map[string]int
	sorted        []string
	// doubts says of each row that seems not to be data why that is. See datafile.Table.
	doubts map[*row]string
}

// twice stands for the column of a name that is given twice.
const twice = -1

func newHeader(columns []string) *header {
	h := &header{exact: map[string]int{}, folded: map[string]int{}, doubts: map[*row]string{}}
	note := func(index map[string]int, name string, column int) {
		if _, seen := index[name]; seen {
			column = twice
		}
		index[name] = column
	}
	for i, name := range columns {
		note(h.exact, name, i)
		note(h.folded, fold(name), i)
	}
	h.sorted = slices.Sorted(maps.Keys(h.exact))
	return h
}

func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

func (h *header) names() []string { return h.sorted }
func (h *header) size() int       { return len(h.sorted) }

func (r *row) get(name string) (any, bool) {
	column, ok := r.exact[name]
	if !ok {
		column, ok = r.folded[fold(name)]
	}
	if column == twice {
		return datafile.Invalid{Reason: fmt.Sprintf("duplicate column %q makes its value ambiguous", name)}, true
	}
	return r.cells[column], ok
}

// An object is a CEL map.
type object struct {
	from *adapter
	members
}

var _ traits.Mapper = (*object)(nil)

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	if name, isText := key.(types.String); isText {
		if v, found := o.get(string(name)); found {
			return o.from.NativeToValue(v), true
		}
		*o.from.missed = miss{string(name), o.members}
	}
	return nil, false
}

func (o *object) Get(key ref.Val) ref.Val {
	if v, found := o.Find(key); found {
		return v
	}
	return types.NewErr("no such key: %v", key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, o.names()).Iterator()
}

func (o *object) Equal(other ref.Val) ref.Val { return boolOrError(same(o, other, false)) }
func (o *object) Size() ref.Val               { return types.Int(o.size()) }
func (o *object) Type() ref.Type              { return types.MapType }
func (o *object) Value() any                  { return o.members }

func (o *object) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("an object is not a %v", to)
}

func (o *object) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.MapType:
		return o
	case types.TypeType:
		return types.MapType
	}
	return types.NewErr("an object is not a %s", to.TypeName())
}
