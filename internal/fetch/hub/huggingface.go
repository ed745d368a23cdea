package hub

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

const huggingFaceHost = "huggingface.co"

type hubFile struct{ Type, Path string }

// checkHuggingFace checks a link to Hugging Face, given as the parts of its path.
func (a *api) checkHuggingFace(ctx context.Context, parts []string, role Role) (link Link, err error) {
	kind, prefix := "models", ""
	if len(parts) > 0 && (parts[0] == "datasets" || parts[0] == "spaces") {
		kind, prefix = parts[0], parts[0]
		parts = parts[1:]
	}
	views := []string{"tree", "blob", "resolve", "raw"}
	// The oldest repositories have no owner in their name.
	n := min(len(parts), 2)
	if len(parts) > 2 && slices.Contains(views, parts[1]) {
		n = 1
	}
	name, rest := path.Join(parts[:n]...), parts[n:]
	if !repositoryName.MatchString(name) ||
		prefix == "" && slices.Contains([]string{"collections", "papers", "blog", "docs", "buckets", "kernels"}, parts[0]) {
		return link.withState(Unchecked, "it does not name one repository"), nil
	}
	view, revision, linked := "tree", "main", ""
	if len(rest) > 1 && slices.Contains(views, rest[0]) {
		end := 2
		if len(rest) > 3 && rest[1] == "refs" && (rest[2] == "pr" || rest[2] == "convert") {
			end = 4
		}
		view = rest[0]
		revision = path.Join(rest[1:end]...)
		linked = path.Join(rest[end:]...)
	}

	var info struct {
		ID, SHA           string
		Private, Disabled bool
		Gated             any // false, "auto" or "manual"
	}
	reply, err := a.get(ctx, a.endpoint("", "api", kind, name, "revision", url.PathEscape(revision)), &info, http.StatusNotFound)
	message := reply.Header.Get("X-Error-Message")
	// To someone who is not logged in, a repository that does not exist answers 401.
	absent := reply.Status == http.StatusNotFound ||
		reply.Status == http.StatusUnauthorized && !strings.HasPrefix(message, "Invalid credentials")
	switch {
	case reply.Header.Get("X-Error-Code") == "GatedRepo":
		return link.withState(Gated, "access must be asked for"), nil
	case absent || info.Private || info.Disabled || message == "Access to this resource is disabled.":
		return link.withState(Missing, "there is no such public repository or revision"), nil
	case err != nil:
		return link, err
	case info.SHA == "":
		return link.withState(Empty, "the repository has no commits"), nil
	}
	link.Commit = info.SHA
	link.Pinned = pageURL(huggingFaceHost, prefix, info.ID, view, info.SHA, linked)
	if info.Gated != nil && info.Gated != false {
		return link.withState(Gated, "access must be asked for (%v approval)", info.Gated), nil
	}

	folder, query := linked, "recursive=true"
	if view != "tree" {
		folder, query = path.Dir(linked), ""
	}
	listing := a.endpoint(query, "api", kind, info.ID, "tree", info.SHA, url.PathEscape(folder))
	found, complete, err := search(ctx, a, listing, func(f hubFile) bool {
		return f.Type == "file" && (view == "tree" || f.Path == linked) && role.matchesFile(f.Path, true)
	})
	switch {
	case found != nil:
		return link.verifiedBy(found.Path), err
	case !complete:
		return link.withState(Unchecked, "no %s was found, but it is too large to list", role), err
	}
	return link.withState(Empty, "no file there looks like %s", role), err
}
