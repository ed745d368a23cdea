// Package lfs replaces Git LFS pointers by their content, through the batch API
// and its basic transfer. It does not need the git-lfs program.
package lfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/reprise-eval/reprise/internal/fetch"
	"github.com/reprise-eval/reprise/internal/fetch/progress"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

const (
	mediaType      = "application/vnd.git-lfs+json"
	largestPointer = 1024
	// batchSize is the most that GitHub takes.
	batchSize = 100
	downloads = 4
	// rounds is how often an object is asked for. Each gets a new address, since addresses expire.
	rounds = 3
)

var (
	pointerText = regexp.MustCompile(`^version https://(?:git-lfs|hawser)\.github\.com/spec/v1\n((?:[a-z0-9.-]+ .*\n` +
		`)*)oid sha256:([0-9a-f]{64})\nsize (\d{1,18})(?:\n[a-z0-9.-]+ .*)*\n*$`)
	scpLike = regexp.MustCompile(`^[\w.-]+@([\w.-]+):/?`)
)

type object struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

// Endpoint returns the LFS server that goes with a git remote.
func Endpoint(remote string) string {
	remote = scpLike.ReplaceAllString(remote, "https://$1/")
	if u, err := url.Parse(remote); err == nil && (u.Scheme == "ssh" || u.Scheme == "git") {
		remote = "https://" + u.Hostname() + u.Path
	}
	return strings.TrimSuffix(strings.TrimRight(remote, "/"), ".git") + ".git/info/lfs"
}

// A Client downloads from one server.
type Client struct {
	// Endpoint may hold a login, which goes to the batch API alone.
	Endpoint string
	// Objects is a folder that keeps whole and partial downloads, so that a later Pull goes on from them.
	Objects  string
	Progress io.Writer

	api     *fetch.Client
	arrived atomic.Int64
}

// Pull replaces each pointer under dir by the content that has its hash, and counts them.
func (c *Client) Pull(ctx context.Context, dir string) (files int, err error) {
	pointers, err := findPointers(dir)
	if err != nil {
		return 0, err
	}
	objects := slices.SortedFunc(maps.Keys(pointers), func(a, b object) int { return strings.Compare(pointers[a][0], pointers[b][0]) })
	wanted := slices.DeleteFunc(slices.Clone(objects), c.has)
	var size int64
	for _, o := range wanted {
		size += o.Size
	}
	step := progress.Start(c.Progress, fmt.Sprintf("downloading %d Git LFS objects (%s)", len(wanted), progress.Size(size)))
	defer step.Stop()
	c.api = fetch.NewClient(c.Progress)
	for batch := range slices.Chunk(wanted, batchSize) {
		failed, err := c.downloadBatch(ctx, batch, step)
		if err != nil && failed != (object{}) {
			return 0, fmt.Errorf("%s: %w", plaintext.Line(pointers[failed][0], 300), err)
		}
		if err != nil {
			return 0, err
		}
	}
	for _, o := range objects {
		for _, name := range pointers[o] {
			if err := ctx.Err(); err != nil {
				return 0, err
			}
			if err := overwrite(filepath.Join(dir, name), c.path(o)); err != nil {
				return 0, err
			}
			files++
		}
	}
	return files, nil
}

// findPointers returns, for each object that a pointer file under dir names, the paths of those files.
func findPointers(dir string) (map[object][]string, error) {
	pointers := map[object][]string{}
	return pointers, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		if info, err := d.Info(); err != nil || info.Size() > largestPointer {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if m := pointerText.FindSubmatch(plaintext.Decode(data)); m != nil {
			if strings.Contains("\n"+string(m[1]), "\next-") {
				return fmt.Errorf("%s was stored through a Git LFS extension; clone the repository with git-lfs and that extension",
					plaintext.Line(name, 300))
			}
			size, _ := strconv.ParseInt(string(m[3]), 10, 64)
			o := object{string(m[2]), size}
			pointers[o] = append(pointers[o], name)
		}
		return err
	})
}

// overwrite copies source into an existing file, which keeps its permissions.
func overwrite(name, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// downloadBatch downloads all that it can of a batch, and returns the first object that it could not.
func (c *Client) downloadBatch(ctx context.Context, batch []object, step *progress.Step) (object, error) {
	var failures sync.Map
	for range rounds {
		offers, err := c.requestOffers(ctx, batch)
		if err != nil {
			return object{}, fmt.Errorf("the Git LFS server: %w", err)
		}
		var group errgroup.Group
		group.SetLimit(downloads)
		for _, o := range batch {
			group.Go(func() error {
				err := c.download(ctx, o, offers[o.OID], step)
				failures.Store(o, err)
				return err
			})
		}
		if group.Wait() == nil || ctx.Err() != nil {
			return object{}, context.Cause(ctx)
		}
		batch = slices.DeleteFunc(slices.Clone(batch), c.has)
	}
	failure, _ := failures.Load(batch[0])
	return batch[0], fmt.Errorf("%v", failure)
}

// An offer is the server's answer about one object.
type offer struct {
	OID     string
	Actions struct {
		Download struct {
			Href   string
			Header map[string]string
		}
	}
	Error *struct {
		Code    int
		Message string
	}
}

// requestOffers asks the batch API where to download each object. It halves a batch that the server finds too large.
func (c *Client) requestOffers(ctx context.Context, batch []object) (map[string]offer, error) {
	endpoint, err := url.Parse(c.Endpoint)
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("the repository has none that speaks HTTP")
	}
	body, err := json.Marshal(map[string]any{"operation": "download", "transfers": []string{"basic"}, "objects": batch})
	if err != nil {
		return nil, err
	}
	header := http.Header{"Accept": {mediaType}, "Content-Type": {mediaType}}
	reply, err := c.api.Do(ctx, http.MethodPost, endpoint.JoinPath("objects", "batch"), header, body)
	if err != nil {
		return nil, err
	}
	if half := len(batch) / 2; reply.Status == http.StatusRequestEntityTooLarge && half > 0 {
		offers, err := c.requestOffers(ctx, batch[:half])
		if err != nil {
			return nil, err
		}
		rest, err := c.requestOffers(ctx, batch[half:])
		maps.Copy(offers, rest)
		return offers, err
	}
	var answer struct {
		Message string
		Objects []offer
	}
	err = json.Unmarshal(reply.Body, &answer)
	if reply.Status != http.StatusOK {
		return nil, fmt.Errorf("%w: %s", fetch.Refused(reply.Status), plaintext.Line(answer.Message, 300))
	}
	offers := map[string]offer{}
	for _, o := range answer.Objects {
		offers[o.OID] = o
	}
	return offers, err
}
