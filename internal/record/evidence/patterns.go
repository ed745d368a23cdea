package evidence

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Patterns select paths by name or by glob, with ** for any depth. Selecting a
// folder selects all that is in it.
type Patterns []string

// ParsePatterns cleans relative paths and globs.
func ParsePatterns(raw []string) (Patterns, error) {
	var patterns Patterns
	for _, r := range raw {
		p, ok := CleanPath(r)
		switch {
		case !ok:
			return nil, fmt.Errorf("%q leaves the submission; use a path relative to it", r)
		case p == ".":
			return nil, fmt.Errorf("%q is the whole submission; name a folder, a file or a glob inside it", r)
		case strings.Contains(p, `\`):
			return nil, fmt.Errorf("%q has a backslash; separate folders with /", r)
		case !doublestar.ValidatePattern(p):
			return nil, fmt.Errorf("%q is not a valid glob; close each [ and {", r)
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// Match reports whether the path, or a folder above it, is selected.
func (ps Patterns) Match(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		for _, p := range ps {
			// "dir/**" selects what is inside dir, but not dir itself.
			inside, isTree := strings.CutSuffix(p, "/**")
			if isTree && doublestar.MatchUnvalidated(inside, name) {
				continue
			}
			if p == name || doublestar.MatchUnvalidated(p, name) {
				return true
			}
		}
	}
	return false
}

// Reach reports whether the path is selected or could lie on the way to something that is.
func (ps Patterns) Reach(name string) bool {
	for _, p := range ps {
		base, glob := doublestar.SplitPattern(p)
		if strings.HasPrefix(p, name+"/") || strings.Contains(glob, "/") && (base == "." || strings.HasPrefix(name, base+"/")) {
			return true
		}
	}
	return ps.Match(name)
}
