package fields

import (
	"bytes"
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	// MaxFileBytes bounds a file of settings, a brief or a rubric.
	MaxFileBytes = 32 << 20
	// maxParts bounds a TOML or YAML file's lines, commas, points and brackets. Their parsers take hundreds of bytes for each.
	maxParts = 1_000_000
	// maxKeys bounds a TOML file's tables, and each one's keys. The decoder compares each with every other.
	maxKeys = 20_000
)

// CheckParts refuses TOML or YAML that would take too much memory to parse.
func CheckParts(data []byte) error {
	parts := 1
	for _, mark := range []string{"\n", ",", ".", "[", "{", "- ", "? "} {
		parts += bytes.Count(data, []byte(mark))
	}
	if parts > maxParts {
		return fmt.Errorf("it has more than %d lines, commas, points and brackets; split it", maxParts)
	}
	return nil
}

// checkTOML refuses text that would take too much memory or time to decode. It leaves faults of syntax to the decoder.
func checkTOML(data []byte) error {
	if err := CheckParts(data); err != nil {
		return err
	}
	var p unstable.Parser
	p.Reset(data)
	for tables, keys := 0, 0; p.NextExpression(); {
		e := p.Expression()
		own, inline := countKeys(e)
		keys += own
		if e.Kind != unstable.KeyValue {
			tables++
			keys = 0
		}
		if max(tables, keys, own, inline) > maxKeys {
			return fmt.Errorf("it has more than %d tables, or keys in one table; split it", maxKeys)
		}
	}
	return nil
}

// countKeys returns the parts of a node's own key, and the most keys of any inline table within it.
func countKeys(n *unstable.Node) (own, inline int) {
	keys := 0
	for children := n.Children(); children.Next(); {
		if child := children.Node(); child.Kind == unstable.Key {
			own++
		} else {
			its, within := countKeys(child)
			keys += its
			inline = max(inline, within)
		}
	}
	return own, max(keys, inline)
}
