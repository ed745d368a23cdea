// Package hubtest serves the parts of GitHub's and Hugging Face's APIs that package hub uses, for tests.
package hubtest

import (
	"cmp"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Token is the only one that is taken.
const Token = "hubtest-token-0123456789"

// pageSize is small, so that most lists have several pages.
const pageSize = 2

// A Repository has one commit, unless it has no files.
type Repository struct {
	Files []string
	// Branch defaults to main.
	Branch, Readme, MovedTo, Gated string
	// Releases maps tags to their files.
	Releases           map[string][]string
	Private, Truncated bool
}

// Commit is that of the named repository.
func Commit(name string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(name))) }

// Site maps GitHub's owner/name, and Hugging Face's models/owner/name or datasets/owner/name, to repositories.
type Site map[string]Repository

func (s Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/{owner}/{name}", s.github)
	mux.HandleFunc("GET /repos/{owner}/{name}/{rest...}", s.github)
	mux.HandleFunc("GET /api/{kind}/{owner}/{name}/{view}/{revision}", s.huggingFace)
	mux.HandleFunc("GET /api/{kind}/{owner}/{name}/{view}/{revision}/{folder...}", s.huggingFace)
	if token := r.Header.Get("Authorization"); token != "" && token != "Bearer "+Token {
		w.Header().Set("X-Error-Message", "Invalid credentials in Authorization header")
		answer(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
		return
	}
	mux.ServeHTTP(w, r)
}

type object = map[string]any

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func paged(w http.ResponseWriter, r *http.Request, items []object) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	items = items[min(max(page-1, 0)*pageSize, len(items)):]
	if len(items) > pageSize {
		query.Set("page", strconv.Itoa(max(page, 1)+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s/first>; rel="first", <http://%[1]s%s?%s>; rel="next"`,
			r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	answer(w, http.StatusOK, append([]object{}, items[:min(pageSize, len(items))]...))
}

// list returns what is in a folder, by path within it, and whether each is a file.
func (repo Repository) list(folder string, recursive bool) map[string]bool {
	found := map[string]bool{}
	for _, file := range repo.Files {
		if name, ok := strings.CutPrefix(file, strings.TrimPrefix(folder+"/", "/")); ok {
			top, _, nested := strings.Cut(name, "/")
			found[top] = !nested
			if recursive {
				found[name] = true
			}
		}
	}
	return found
}

func (repo Repository) branch() string { return cmp.Or(repo.Branch, "main") }

func (s Site) github(w http.ResponseWriter, r *http.Request) {
	name, rest := r.PathValue("owner")+"/"+r.PathValue("name"), r.PathValue("rest")
	repo, exists := s[name]
	ref, isCommit := r.URL.Query().Get("sha"), rest == "commits"
	sha, isTree := strings.CutPrefix(rest, "git/trees/")
	switch {
	case !exists || repo.Private && r.Header.Get("Authorization") == "" || rest == "readme" && repo.Readme == "":
		answer(w, http.StatusNotFound, object{"message": "Not Found"})
	case repo.MovedTo != "":
		http.Redirect(w, r, strings.Replace(r.URL.String(), name, repo.MovedTo, 1), http.StatusMovedPermanently)
	case rest == "":
		answer(w, http.StatusOK, object{"full_name": name, "default_branch": repo.branch(), "private": repo.Private})
	case rest == "readme":
		answer(w, http.StatusOK, object{"encoding": "base64", "content": []byte(repo.Readme)})
	case rest == "releases":
		var releases []object
		for _, tag := range slices.Sorted(maps.Keys(repo.Releases)) {
			assets := []object{}
			for _, file := range repo.Releases[tag] {
				assets = append(assets, object{"name": file})
			}
			releases = append(releases, object{"tag_name": tag, "assets": assets})
		}
		paged(w, r, releases)
	case len(repo.Files) == 0:
		answer(w, http.StatusConflict, object{"message": "Git Repository is empty."})
	case isCommit && (ref == repo.branch() || ref == Commit(name) || repo.Releases[ref] != nil):
		answer(w, http.StatusOK, []object{{"sha": Commit(name)}})
	case isTree:
		// A folder's id is the commit's, with its path added.
		folder := strings.Trim(strings.ReplaceAll(strings.TrimPrefix(sha, Commit(name)), "~", "/"), "/")
		recursive := r.URL.Query().Has("recursive")
		entries, listed := []object{}, repo.list(folder, recursive)
		for _, entry := range slices.Sorted(maps.Keys(listed)) {
			entries = append(entries, object{
				"path": entry,
				"sha":  sha + "~" + entry,
				"type": map[bool]string{true: "blob", false: "tree"}[listed[entry]],
			})
		}
		truncated := repo.Truncated && recursive && folder == ""
		if truncated {
			entries = entries[:1]
		}
		answer(w, http.StatusOK, object{"tree": entries, "truncated": truncated})
	default:
		answer(w, http.StatusNotFound, object{"message": "Not Found"})
	}
}

func (s Site) huggingFace(w http.ResponseWriter, r *http.Request) {
	id, folder := r.PathValue("owner")+"/"+r.PathValue("name"), r.PathValue("folder")
	name := r.PathValue("kind") + "/" + id
	repo, exists := s[name]
	refuse := func(status int, code string) {
		w.Header().Set("X-Error-Code", code)
		answer(w, status, object{"error": code})
	}
	listed := repo.list(folder, r.URL.Query().Get("recursive") == "true")
	switch revision := r.PathValue("revision"); {
	case (!exists || repo.Private) && r.Header.Get("Authorization") == "":
		answer(w, http.StatusUnauthorized, object{"error": "Invalid username or password."})
	case !exists:
		refuse(http.StatusNotFound, "RepoNotFound")
	case revision != repo.branch() && revision != Commit(name):
		refuse(http.StatusNotFound, "RevisionNotFound")
	case r.PathValue("view") == "revision":
		info := object{"id": id, "sha": Commit(name), "private": repo.Private, "gated": false}
		if repo.Gated != "" {
			info["gated"] = repo.Gated
		}
		answer(w, http.StatusOK, info)
	case len(listed) == 0:
		refuse(http.StatusNotFound, "EntryNotFound")
	default:
		var entries []object
		for _, entry := range slices.Sorted(maps.Keys(listed)) {
			entries = append(entries, object{
				"path": strings.TrimPrefix(folder+"/"+entry, "/"),
				"type": map[bool]string{true: "file", false: "directory"}[listed[entry]],
			})
		}
		paged(w, r, entries)
	}
}
