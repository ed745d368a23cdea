package mirror

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/reprise-eval/reprise/internal/fetch"
	"github.com/reprise-eval/reprise/internal/fetch/cache"
	"github.com/reprise-eval/reprise/internal/plaintext"
)

// minFreeBytes is the room that the cache leaves on its disk.
const minFreeBytes = 2 << 30

// pollInterval is how often a response looks for more of a file that is being downloaded.
const pollInterval = 20 * time.Millisecond

// A checksum is a SHA-256, or git's SHA-1 of a blob, in hexadecimal.
type checksum string

var checksumPattern = plaintext.Pattern(`^(?:[0-9a-f]{64}|[0-9a-f]{40})$`)

func (c checksum) valid() bool { return checksumPattern().MatchString(string(c)) }

func (c checksum) newHash(size int64) hash.Hash {
	if len(c) == 2*sha256.Size {
		return sha256.New()
	}
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

func (c checksum) matches(h hash.Hash) bool { return hex.EncodeToString(h.Sum(nil)) == string(c) }

var errChecksum = errors.New("it does not have the hash that its index gives")

// An item is a file that never changes, and that the upstream has just shown this sandbox may read.
type item struct {
	// kind is the cache's kind of entry.
	kind string
	// key tells the file from all others, with the place that it came from: no server can speak for another's files.
	key []string
	// size is -1 if unknown.
	size int64
	// checksum is asked only if the cache lacks the file. Without a valid one, the file is not kept.
	checksum func() checksum
	// wrong, if set, is called if the download does not match.
	wrong func()
}

// serveItem answers a GET from the cache, which is filled first if it lacks the file. What cannot be cached is passed on.
func (f *Front) serveItem(w http.ResponseWriter, r *http.Request, u upstream, it item) {
	entry, err := cache.FileAt(it.kind, cache.Key(it.key...))
	if err == nil {
		if file, err := entry.Open(); err == nil {
			defer file.Close()
			w.Header().Set("Content-Type", "application/octet-stream")
			http.ServeContent(w, r, "", time.Time{}, file)
			return
		}
		// A program that reads parts of a large file should not cause all of it to be fetched.
		if r.Header.Get("Range") == "" {
			err = f.fillAndSend(w, r, u, it, entry)
			if err == nil {
				return
			}
		}
	}
	if _, refused := errors.AsType[*fetch.StatusError](err); err != nil && !refused && r.Context().Err() == nil {
		f.Note(plaintext.Line(fmt.Sprintf("%s%s is not cached: %v", r.URL.Host, r.URL.Path, err), 600))
	}
	f.pass(w, r, u)
}

// fillAndSend sends a file while it is downloaded, by this request or by another in any process. It returns an error
// only if nothing was sent. A later failure aborts the response, so that a program never gets the whole of a wrong file.
func (f *Front) fillAndSend(w http.ResponseWriter, r *http.Request, u upstream, it item, entry cache.File) error {
	if entry.Room() < it.size+minFreeBytes {
		return errors.New("the cache's disk is nearly full")
	}
	sum := it.checksum()
	if !sum.valid() {
		return errors.New("no index gives its hash")
	}
	ctx, cancel := context.WithCancel(r.Context())
	var fillErr error
	filled := make(chan struct{})
	go func() {
		defer close(filled)
		fillErr = entry.Fill(ctx, r.URL.Host+r.URL.Path, func(path string) error { return download(ctx, u, it, sum, path) })
	}()
	defer func() {
		cancel()
		<-filled
	}()
	out := &follower{w: w, size: it.size, hash: sum.newHash(it.size)}
	var err error
	for done := false; !done && err == nil; {
		select {
		case <-filled:
			done = true
			err = fillErr
		case <-time.After(pollInterval):
			err = out.sendPartial(entry)
		}
	}
	if err == nil {
		err = out.sendRest(entry, sum)
	}
	if err != nil && out.sent > 0 {
		panic(http.ErrAbortHandler)
	}
	return err
}

// download completes the file at path, and checks it. What has arrived is kept if the transfer breaks off.
func download(ctx context.Context, u upstream, it item, sum checksum, path string) error {
	err := u.client.Download(ctx, fetch.Download{URL: u.address, Header: u.header, File: path, VerifiedSize: max(it.size, 0)})
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	h := sum.newHash(it.size)
	if _, err := io.Copy(h, file); err != nil || sum.matches(h) {
		return err
	}
	if it.wrong != nil {
		it.wrong()
	}
	return errors.Join(errChecksum, os.Remove(path))
}

// A follower sends a growing file as a response, and hashes what it has sent.
type follower struct {
	w          http.ResponseWriter
	size, sent int64
	hash       hash.Hash
	lastWrite  time.Time
}

// reserve is how much of a growing file is held back, to be sent a byte a second while a large file is checked or a download stalls.
const reserve = 1024

func (o *follower) Write(data []byte) (int, error) {
	if o.sent == 0 {
		o.w.Header().Set("Content-Type", "application/octet-stream")
		if o.size >= 0 {
			o.w.Header().Set("Content-Length", strconv.FormatInt(o.size, 10))
		}
	}
	o.lastWrite = time.Now()
	o.sent += int64(len(data))
	o.hash.Write(data)
	return o.w.Write(data)
}

// sendPartial sends what has been downloaded, so that the program does not time out. It never sends the last byte.
func (o *follower) sendPartial(entry cache.File) error {
	file, err := entry.OpenPartial()
	if err != nil {
		return nil // The download has not begun, or has just ended.
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	end := info.Size() - reserve
	if time.Since(o.lastWrite) > time.Second {
		end = min(max(end, o.sent+1), info.Size()-1)
	}
	if err := o.sendUpTo(file, end); err != nil || o.sent == 0 {
		return err
	}
	return http.NewResponseController(o.w).Flush()
}

func (o *follower) sendUpTo(file *os.File, end int64) error {
	_, err := io.Copy(o, io.NewSectionReader(file, o.sent, max(end-o.sent, 0)))
	return err
}

// sendRest ends the response from the complete file, if what was sent earlier belongs to it. That may have come from a fill that failed.
func (o *follower) sendRest(entry cache.File, sum checksum) error {
	file, err := entry.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := o.sendUpTo(file, info.Size()-1); err != nil {
		return err
	}
	last, err := io.ReadAll(io.NewSectionReader(file, o.sent, 1))
	o.hash.Write(last)
	if err != nil || !sum.matches(o.hash) {
		return errors.Join(err, errChecksum)
	}
	_, _ = o.Write(last) // Nothing more can be done for a program that has gone.
	return nil
}
