// Package lfstest is a Git LFS server for tests. It keeps to the batch API, and refuses what that rules out.
package lfstest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

const mediaType = "application/vnd.git-lfs+json"

// A Server answers under .../info/lfs/.
type Server struct {
	// Fault, if set, sees each download first, and reports whether it answered.
	Fault func(w http.ResponseWriter, r *http.Request, content string) bool
	// MaxBatch, if set, is the most objects that a request may name.
	MaxBatch int

	objects sync.Map
}

// Add stores content, and returns its pointer.
func (s *Server) Add(content string) string {
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	s.objects.Store(oid, content)
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid, len(content))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if prefix, ok := strings.CutSuffix(r.URL.Path, ".git/info/lfs/objects/batch"); ok {
		s.batch(w, r, "http://"+r.Host+prefix+".git/info/lfs/content/")
		return
	}
	stored, _ := s.objects.Load(path.Base(r.URL.Path))
	switch content, ok := stored.(string); {
	case !ok || r.Header.Get("X-Ticket") != path.Base(r.URL.Path) || r.Header.Get("Authorization") != "":
		w.WriteHeader(http.StatusForbidden)
	case s.Fault == nil || !s.Fault(w, r, content):
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}
}

func (s *Server) batch(w http.ResponseWriter, r *http.Request, base string) {
	var request struct {
		Operation string
		Objects   []map[string]any
	}
	w.Header().Set("Content-Type", mediaType)
	refuse := func(status int) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message": %q}`, http.StatusText(status))
	}
	switch err := json.NewDecoder(r.Body).Decode(&request); {
	case r.Method != http.MethodPost || r.Header.Get("Accept") != mediaType || !strings.HasPrefix(r.Header.Get("Content-Type"), mediaType):
		refuse(http.StatusNotAcceptable)
	case err != nil || request.Operation != "download" || len(request.Objects) == 0:
		refuse(http.StatusUnprocessableEntity)
	case s.MaxBatch > 0 && len(request.Objects) > s.MaxBatch:
		refuse(http.StatusRequestEntityTooLarge)
	default:
		for _, o := range request.Objects {
			if _, ok := s.objects.Load(o["oid"]); ok {
				o["actions"] = map[string]any{
					"download": map[string]any{
						"href":       fmt.Sprint(base, o["oid"]),
						"header":     map[string]any{"X-Ticket": o["oid"]},
						"expires_in": 60,
					},
				}
			} else {
				o["error"] = map[string]any{"code": http.StatusNotFound, "message": "Object does not exist"}
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"transfer": "basic", "objects": request.Objects})
	}
}
