package viewer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
)

// reference finds the site's own links. Outside text cannot form one, since its angle brackets and quotes are escaped.
var reference = regexp.MustCompile(`<(?:a|link|script|img) [^>]*?(?:href|src)="([^"#?]+)`)

// Export writes every page that can be reached from the overview into a new or empty folder, and counts them.
func (s *Site) Export(ctx context.Context, dir string) (int, error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return 0, fmt.Errorf("%s is not empty; choose a new folder", dir)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return 0, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	s.static = true
	queue := []string{"index.html"}
	seen := map[string]bool{"index.html": true}
	for ; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		var body bytes.Buffer
		mediaType, err := s.render(&body, queue[0], nil)
		if missing(err) { // an imported flag may cite an event of a trace that was never imported
			continue
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", queue[0], err)
		}
		if err := errors.Join(root.MkdirAll(path.Dir(queue[0]), 0o755), root.WriteFile(queue[0], body.Bytes(), 0o644)); err != nil {
			return 0, fmt.Errorf("%s: %w", queue[0], err)
		}
		for _, m := range reference.FindAllSubmatch(body.Bytes(), -1) {
			target, _ := url.PathUnescape(string(m[1]))
			target = path.Join(path.Dir(queue[0]), target)
			if mediaType == "text/html" && !seen[target] {
				seen[target] = true
				queue = append(queue, target)
			}
		}
	}
	return len(seen), ctx.Err()
}
