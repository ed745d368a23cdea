package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise-eval/reprise/internal/fetch/lfs"
	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/record"
)

// A Benchmark is a published one, at the commit that its loader was written for.
type Benchmark struct {
	Name, URL, Commit string
	// Tasks is what to run, within the download.
	Tasks string
	// root is the repository's folder that is downloaded, and paths the parts of that.
	root  string
	paths []string
}

// Benchmarks are those that can be downloaded.
var Benchmarks = []Benchmark{
	{
		Name: "reclaim", URL: "https://github.com/mithils3/reclaim", Commit: "8ed0b02096a41255641a14d8db05372f1c1d01b4",
		Tasks: "data/splits/eval_100.jsonl", paths: []string{"."},
	},
	{
		Name: "paperbench", URL: "https://github.com/openai/frontier-evals", Commit: "51052cede8cc608f95bb00346635e03759013e5a",
		Tasks: "data", root: "project/paperbench", paths: []string{"data", "experiments/splits"},
	},
	{
		Name: "paperbenchx", URL: "https://github.com/UniPat-AI/PaperBenchX", Commit: "488fc2ad669b827829612af960509cdef2f01105",
		Tasks: "tasks", paths: []string{"."},
	},
}

// originFile, in a download, holds its URL and commit.
const originFile = ".reprise-origin"

// Download puts the benchmark in a folder, which appears only once it is whole, and returns its URL@commit.
// from, if set, is another URL, with an optional @revision. A download that failed goes on where it stopped.
func (b Benchmark) Download(ctx context.Context, dir, from string, w io.Writer) (origin string, err error) {
	r := parseRemote(cmp.Or(from, b.URL), b.Commit)
	if !IsGitURL(r.url) {
		return "", fmt.Errorf("--from %s is not a git URL; write a local one as file:///path", r.public)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	recorded, _ := os.ReadFile(filepath.Join(dir, originFile))
	origin = strings.TrimSpace(string(recorded))
	if strings.HasSuffix(origin, "@"+r.revision) {
		return origin, nil
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return "", fmt.Errorf("%s already holds %s; move it away, or choose another --out", dir, cmp.Or(origin, "other files"))
	}
	partial := filepath.Join(filepath.Dir(dir), "."+filepath.Base(dir)+".partial")
	unlock, err := record.LockFolder(partial)
	if err != nil {
		return "", err
	}
	defer unlock()
	history, files := filepath.Join(partial, "git"), filepath.Join(partial, "files")
	resolved, err := r.fetch(ctx, history, w)
	if err != nil {
		return "", err
	}
	if err := b.checkOut(ctx, r, history, resolved, files); err != nil {
		return "", err
	}
	client := lfs.Client{Endpoint: r.lfsEndpoint(ctx, history, resolved), Objects: filepath.Join(partial, "lfs"), Progress: w}
	if _, err := client.Pull(ctx, files); err != nil {
		return "", fmt.Errorf("%s: %w; the same command goes on from what has arrived", b.Name, err)
	}
	origin = r.public + "@" + resolved
	if err := record.WriteFile(filepath.Join(files, originFile), []byte(origin+"\n")); err != nil {
		return "", err
	}
	_ = os.Remove(dir) // if it is there, it is empty
	if err := os.Rename(files, dir); err != nil {
		return "", err
	}
	return origin, os.RemoveAll(partial)
}

// fetch brings the revision into a bare repository, unless it is there, and returns its commit.
func (r remote) fetch(ctx context.Context, history string, w io.Writer) (string, error) {
	step := progress.Start(w, "fetching "+r.public)
	defer step.Stop()
	if _, err := r.git(ctx, "", "init", "--quiet", "--bare", history); err != nil {
		return "", err
	}
	// A git that was killed leaves its locks, and the caller's lock shows that none is running.
	for _, lock := range []string{"shallow.lock", "index.lock"} {
		_ = os.Remove(filepath.Join(history, lock))
	}
	resolve := func(name string) (string, error) {
		return r.git(ctx, history, "rev-parse", "--verify", "--end-of-options", name+"^{commit}")
	}
	const fetched = "refs/fetched"
	if have, _ := resolve(fetched); have == r.revision {
		return have, nil
	}
	// FETCH_HEAD would hold the URL.
	fetch := []string{"fetch", "--quiet", "--no-write-fetch-head"}
	if _, err := r.git(ctx, history, append(fetch, "--depth=1", "--", r.url, "+"+r.revision+":"+fetched)...); err == nil {
		return resolve(fetched)
	}
	// Not every server hands out a commit by its hash.
	if _, err := r.git(ctx, history, append(fetch, "--", r.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")...); err != nil {
		return "", err
	}
	resolved, err := resolve(r.revision)
	if err != nil {
		return "", fmt.Errorf("%s has no commit %s; name another with --from URL@COMMIT", r.public, r.revision)
	}
	return resolved, nil
}

func (b Benchmark) checkOut(ctx context.Context, r remote, history, resolved, files string) error {
	if err := errors.Join(os.RemoveAll(files), os.RemoveAll(filepath.Join(history, "index"))); err != nil {
		return err
	}
	return r.checkOut(ctx, history, resolved+":"+b.root, files, b.paths...)
}

// lfsEndpoint is the one in the repository's .lfsconfig, else the one beside the remote, after the user's url.*.insteadOf.
func (r remote) lfsEndpoint(ctx context.Context, history, resolved string) string {
	if configured, _ := r.git(ctx, history, "config", "--blob", resolved+":.lfsconfig", "lfs.url"); configured != "" {
		return configured
	}
	rewritten, _ := r.git(ctx, history, "ls-remote", "--get-url", "--", r.url)
	return lfs.Endpoint(cmp.Or(rewritten, r.url))
}
