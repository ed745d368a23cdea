package plaintext

import (
	"regexp"
	"sync"
)

// Pattern returns a regular expression that is compiled on first use. A package with many large ones declares them so,
// since compiling them all would slow the start of every command.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
