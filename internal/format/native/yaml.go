package native

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
)

// parseYAML parses one document. It refuses constructs that YAML would silently read differently from how they were meant.
func parseYAML(data []byte) (document any, err error) {
	if err := fields.CheckParts(data); err != nil {
		return nil, err
	}
	var root, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	} else if err != nil {
		return nil, fmt.Errorf("%w; indent with spaces, and put a check, or text that has a colon, in single quotes", err)
	}
	for {
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || next.Content[0].Tag != "!!null" {
			return nil, errors.New("more follows a --- line; write one document")
		}
	}
	if err := checkYAML(&root, bytes.Split(data, []byte("\n"))); err != nil {
		return nil, err
	}
	err = root.Decode(&document)
	return document, err
}

var (
	textKeys    = []string{"id", "claim", "requirements"}
	leadingZero = regexp.MustCompile(`^0\d`)
	notAComment = regexp.MustCompile(`^#[^\s#]`)
)

// checkYAML walks a document, refusing text that YAML would drop and marking as strings the values that it would turn into numbers.
func checkYAML(n *yaml.Node, lines [][]byte) error {
	const mostKeys = 100 // a node has a few, and the parser compares each with every other
	if n.Kind == yaml.MappingNode && len(n.Content) > 2*mostKeys {
		return fmt.Errorf("line %d: a node has more than %d keys; list its children under sub_tasks", n.Line, mostKeys)
	}
	for i, child := range n.Content {
		if err := checkYAML(child, lines); err != nil {
			return err
		}
		if n.Kind != yaml.MappingNode || i%2 == 0 || child.Kind != yaml.ScalarNode {
			continue
		}
		switch key := n.Content[i-1].Value; {
		case child.Style&yaml.TaggedStyle != 0 || key == "check" && startsWithBang(lines, child):
			return fmt.Errorf("line %d: YAML drops a leading !; put the %s in single quotes", child.Line, key)
		case key == "requirements" && child.Style == 0 && notAComment.MatchString(child.LineComment):
			return fmt.Errorf("line %d: YAML drops what follows #; put the %s in single quotes, or a space after the #", child.Line, key)
		case child.Tag != "!!null" && slices.Contains(textKeys, key), leadingZero.MatchString(child.Value):
			child.Tag = "!!str" // or the id 1.10 would be 1.1, and the weight 010 would be 8
		}
	}
	return nil
}

// startsWithBang reports whether a value is written with a leading !, which the parser drops without a trace.
func startsWithBang(lines [][]byte, n *yaml.Node) bool {
	if n.Line > len(lines) || len(lines[n.Line-1]) > 1<<16 { // a whole rubric on one line is a program's work
		return false
	}
	line := bytes.Runes(lines[n.Line-1])
	return n.Column <= len(line) && line[n.Column-1] == '!'
}
