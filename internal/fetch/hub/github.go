package hub

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	githubHost = "github.com"
	// longestRef is how many parts of a link may belong to a branch's name.
	longestRef   = 4
	mostMentions = 30
)

// A repository is one on GitHub, being checked for a role.
type repository struct {
	*api
	name string
	role Role
}

// checkGitHub checks a link to GitHub, given as the parts of its path.
func (a *api) checkGitHub(ctx context.Context, parts []string, role Role) (Link, error) {
	var link Link
	if len(parts) < 2 || !repositoryName.MatchString(parts[0]+"/"+parts[1]) || parts[0] == "orgs" || parts[0] == "topics" {
		return link.withState(Unchecked, "it does not name one repository"), nil
	}
	var info struct {
		Name              string `json:"full_name"`
		Branch            string `json:"default_branch"`
		Private, Disabled bool
	}
	// A repository that moved answers with a redirect, and then under its new name.
	reply, err := a.get(ctx, a.endpoint("", "repos", parts[0], strings.TrimSuffix(parts[1], ".git")),
		&info, http.StatusNotFound, http.StatusUnavailableForLegalReasons)
	if blocked := strings.Contains(string(reply.Body), "Repository access blocked"); err != nil && !blocked {
		return link, err
	}
	if reply.Status != http.StatusOK || info.Private || info.Disabled {
		return link.withState(Missing, "there is no such public repository"), nil
	}
	r, rest := repository{a, info.Name, role}, parts[2:]
	switch {
	case len(rest) > 0 && rest[0] == "releases":
		return r.checkReleases(ctx, rest[1:])
	case len(rest) > 1 && slices.Contains([]string{"tree", "blob", "raw", "commit"}, rest[0]):
		return r.checkFiles(ctx, rest[1:], 1)
	}
	branch := strings.Split(info.Branch, "/")
	link, err = r.checkFiles(ctx, branch, len(branch))
	// Weights and data are often attached to a release instead.
	if err == nil && link.State == Empty && link.Commit != "" && role != Code {
		if released, err := r.checkReleases(ctx, nil); err != nil || released.State != Empty {
			return released, err
		}
	}
	return link, err
}

// resolve returns a branch's or a tag's commit. For an empty repository, GitHub answers 409.
// It asks for a list, because a single commit comes with its diff, and a large diff fails.
func (r repository) resolve(ctx context.Context, ref string) (commit string, status int, err error) {
	var found []struct{ SHA string }
	reply, err := r.get(ctx, r.endpoint("per_page=1&sha="+url.QueryEscape(ref), "repos", r.name, "commits"),
		&found, http.StatusNotFound, http.StatusConflict)
	if len(found) > 0 {
		commit = found[0].SHA
	}
	return commit, reply.Status, err
}

// checkFiles checks parts that are a ref followed by a path. The ref may contain slashes, and takes up at least least parts.
func (r repository) checkFiles(ctx context.Context, parts []string, least int) (link Link, err error) {
	for n := least; n <= min(len(parts), max(least, longestRef)); n++ {
		commit, status, err := r.resolve(ctx, path.Join(parts[:n]...))
		switch {
		case err != nil:
			return link, err
		case status == http.StatusConflict:
			return link.withState(Empty, "the repository has no commits"), nil
		case commit != "":
			link, err := r.checkPath(ctx, commit, parts[n:])
			if err == nil && r.role == Code {
				link.Mentions, err = r.mentions(ctx, commit)
			}
			return link, err
		}
	}
	return link.withState(Missing, "there is no such branch, tag or commit"), nil
}

type treeEntry struct{ Path, Type, SHA string }

type tree struct {
	Tree      []treeEntry
	Truncated bool
}

func (r repository) tree(ctx context.Context, sha, query string) (t tree, err error) {
	_, err = r.get(ctx, r.endpoint(query, "repos", r.name, "git", "trees", sha), &t, http.StatusNotFound)
	return t, err
}

// checkPath checks a path at a commit. It descends one level at a time, since the listing of a whole repository may be truncated.
func (r repository) checkPath(ctx context.Context, commit string, parts []string) (link Link, err error) {
	linked := path.Join(parts...)
	at := treeEntry{Type: "tree", SHA: commit}
	link = Link{Commit: commit, Pinned: pageURL(githubHost, r.name, "tree", commit, linked)}
	for _, part := range parts {
		var t tree
		if at.Type == "tree" {
			if t, err = r.tree(ctx, at.SHA, ""); err != nil {
				return link, err
			}
		}
		i := slices.IndexFunc(t.Tree, func(e treeEntry) bool { return e.Path == part })
		if i < 0 {
			return link.withState(Missing, "the repository has no %s", linked), nil
		}
		at = t.Tree[i]
	}
	t := tree{Tree: []treeEntry{{Type: at.Type}}}
	switch at.Type {
	case "tree":
		if t, err = r.tree(ctx, at.SHA, "recursive=1"); err != nil {
			return link, err
		}
	case "blob":
		link.Pinned = pageURL(githubHost, r.name, "blob", commit, linked)
	}
	for _, e := range t.Tree {
		if name := path.Join(linked, e.Path); e.Type == "blob" && r.role.matchesFile(name, linked != "") {
			return link.verifiedBy(name), nil
		}
	}
	if t.Truncated || r.role == Code && slices.ContainsFunc(t.Tree, func(e treeEntry) bool { return e.Type == "commit" }) {
		return link.withState(Unchecked, "no %s was found, but it has submodules or is too large to list", r.role), nil
	}
	return link.withState(Empty, "no file in it looks like %s", r.role), nil
}

type asset struct{ Name string }

type release struct {
	Tag    string `json:"tag_name"`
	Draft  bool
	Assets []asset
}

// checkReleases takes what follows /releases in a link: nothing, tag/TAG, download/TAG/FILE or latest/download/FILE.
func (r repository) checkReleases(ctx context.Context, parts []string) (link Link, err error) {
	var tag, file, held string
	if len(parts) > 1 && parts[0] == "tag" {
		tag = path.Join(parts[1:]...)
	} else if last := len(parts) - 1; last > 1 && parts[0] == "download" {
		tag, file = path.Join(parts[1:last]...), parts[last]
	} else if len(parts) == 3 && parts[0] == "latest" {
		file = parts[2]
	}
	found, complete, err := search(ctx, r.api, r.endpoint("per_page=100", "repos", r.name, "releases"), func(candidate release) bool {
		return !candidate.Draft && (tag == "" || tag == candidate.Tag) && slices.ContainsFunc(candidate.Assets, func(a asset) bool {
			held = a.Name
			return (file == "" || file == a.Name) && r.role.matchesFile(a.Name, true)
		})
	})
	switch {
	case err != nil:
		return link, err
	case !complete:
		return link.withState(Unchecked, "it has too many releases to list"), nil
	case found == nil:
		return link.withState(Empty, "no such release has a file that looks like %s", r.role), nil
	}
	link.Pinned = pageURL(githubHost, r.name, "releases", "tag", found.Tag)
	if file != "" {
		link.Pinned = pageURL(githubHost, r.name, "releases", "download", found.Tag, file)
	}
	link.Commit, _, err = r.resolve(ctx, found.Tag)
	return link.verifiedBy(held), err
}

var (
	webAddress = regexp.MustCompile("https?://[^\\s<>()\\[\\]\"'`]*[\\w/=]")
	decoration = regexp.MustCompile(`(?i)shields\.io|arxiv\.org|\.(svg|png|jpe?g|gif)\b`)
)

// mentions returns the web addresses in the README, without badges and pictures.
func (r repository) mentions(ctx context.Context, commit string) (found []string, err error) {
	var readme struct{ Content []byte } // in base64
	_, err = r.get(ctx, r.endpoint("ref="+commit, "repos", r.name, "readme"), &readme, http.StatusNotFound)
	for _, address := range webAddress.FindAllString(string(readme.Content), -1) {
		if len(found) < mostMentions && len(address) < 300 && !decoration.MatchString(address) && !slices.Contains(found, address) {
			found = append(found, address)
		}
	}
	return found, err
}
