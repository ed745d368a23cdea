package taskcheck

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task"
)

// isRepository reports whether a folder is git's own, whatever it is called.
func isRepository(dir string) bool {
	return !slices.ContainsFunc([]string{"objects", "refs", "HEAD"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	})
}

// checkHistory searches the released git repositories and bundles for what the task withholds.
func (r *inspection) checkHistory(ctx context.Context) error {
	for _, f := range r.released {
		if isBundle(f.host) {
			r.add(Error, CheckHistory, "delete it, and release the files themselves",
				"%s is a git bundle, which may hold any version of the code", f.shown)
		}
	}
	for _, repo := range r.repositories {
		fix := fmt.Sprintf("delete %s, and release only the files", repo.shown)
		// No copy of the starter has its .git folders, but whoever is given the task does.
		unproven := Error
		if repo.place == inStarter && !task.KeepStarter(repo.name, false) || repo.place == inEnvironment {
			unproven = Warning
		}
		others, err := r.searchObjects(ctx, repo, fix)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			r.add(unproven, CheckHistory, fix, "%s could not be searched: %s", repo.shown, plaintext.Line(err.Error(), 300))
		case len(others) > 0:
			r.add(unproven, CheckHistory, fix, "%s holds files that the task does not release: %s", repo.shown, listNames(others))
		}
	}
	return nil
}

func isBundle(name string) bool {
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, len("# v2 git bundle\n"))
	_, _ = io.ReadFull(f, head)
	return bytes.HasPrefix(head, []byte("# v")) && bytes.HasSuffix(head, []byte(" git bundle\n"))
}

// git returns a command that reads a repository that came with a task. The repository's settings cannot make it fetch or run anything.
func git(ctx context.Context, repo file, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", repo.host, "--no-pager", "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_CONFIG_NOSYSTEM=1",
	}
	return cmd
}

// An origin is how an object is reached, and its name there.
type origin struct{ where, name string }

// origins returns the origin of each reachable object, by id.
func origins(ctx context.Context, repo file) map[string]origin {
	found := map[string]origin{}
	for _, way := range [][2]string{
		{"HEAD^{tree}", "the last commit"}, {"HEAD", "an earlier commit"}, {"--branches", "another branch"}, {"--tags", "a tag"},
		{"--all", "a stash or a remote's branch"}, {"--reflog", "the reflog"},
	} {
		// A way that does not exist, such as HEAD before the first commit, reaches nothing.
		out, _ := git(ctx, repo, "rev-list", "--objects", "--missing=allow-any", way[0], "--").Output()
		for line := range strings.Lines(string(out)) {
			id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
			if _, seen := found[id]; !seen {
				found[id] = origin{way[1], name}
			}
		}
	}
	return found
}

// searchObjects reports the answers and the withheld code in a repository, and returns the other files that only it has.
func (r *inspection) searchObjects(ctx context.Context, repo file, fix string) (others []string, err error) {
	reached := origins(ctx, repo)
	released := map[string]bool{}
	sizes := map[int64]bool{}
	for _, f := range r.released {
		released[f.text] = true
		if f.text == "" {
			sizes[f.size] = true
		}
	}
	err = eachObject(ctx, repo, func(id, kind string, size int64, text string) {
		o, ok := reached[id]
		if !ok {
			o.where = "an unreachable object"
		}
		if o.name == "" {
			o.name = fmt.Sprintf("%s %.10s", kind, id)
		}
		switch kind {
		case "tree":
			return
		case "commit", "tag":
			_, text, _ = strings.Cut(text, "\n\n")
		default:
			if text == "" && (size == 0 || sizes[size]) || text != "" && released[text] {
				return
			}
		}
		where := fmt.Sprintf("%s: %s, in %s,", repo.shown, plaintext.Line(o.name, 120), o.where)
		seen := r.findLeaks(text, inAnyFile)
		for _, s := range seen {
			r.add(s.severity, CheckHistory, fix, "%s %s", where, s.what)
		}
		if w := r.holdsWithheld(text, o.name); w != nil {
			r.add(Error, CheckHistory, fix, "%s holds the withheld code of %s", where, w.shown)
		} else if kind == "blob" && len(seen) == 0 {
			others = append(others, o.name+" in "+o.where)
		}
	})
	return others, err
}

// eachObject visits all that a repository stores, reachable or not. The text is empty for a large or binary object.
func eachObject(ctx context.Context, repo file, visit func(id, kind string, size int64, text string)) error {
	cmd := git(ctx, repo, "cat-file", "--batch", "--batch-all-objects", "--unordered")
	stderr := plaintext.NewExcerpt(300)
	cmd.Stderr = stderr
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	readErr := readObjects(bufio.NewReader(pipe), visit)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("git: %w: %s", err, stderr.String())
	}
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}

// readObjects parses the output of git cat-file --batch until it meets an error, which is io.EOF at the end.
func readObjects(objects *bufio.Reader, visit func(id, kind string, size int64, text string)) error {
	for {
		header, err := objects.ReadString('\n')
		if err != nil {
			return err
		}
		fields := strings.Fields(header)
		if len(fields) != 3 {
			continue // "ID missing"
		}
		size, _ := strconv.ParseInt(fields[2], 10, 64)
		var data []byte
		if size <= MaxTextBytes {
			data = make([]byte, size)
			if _, err := io.ReadFull(objects, data); err != nil {
				return err
			}
		}
		// Skip what was not read, and the newline that follows each object.
		if _, err := io.CopyN(io.Discard, objects, size-int64(len(data))+1); err != nil {
			return err
		}
		visit(fields[0], fields[1], size, textOf(data))
	}
}
