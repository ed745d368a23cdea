package viewer

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/record/result"
)

// policy lets a page use the site's own style sheet, script and pictures, and nothing else. Pages repeat it, for when they are exported.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
	"base-uri 'none'"

const tokenCookie = "reprise-token"

// Handler serves the site. With no token it answers only to a loopback name,
// which keeps out a web page that has pointed its own name at this machine.
func (s *Site) Handler(token string) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy+"; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case token == "" && !IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "This viewer answers only to localhost.", http.StatusForbidden)
		case token != "" && !authorize(w, r, token):
			http.Error(w, "Open the address that `reprise view` printed, with its token.", http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			s.review(w, r)
		default:
			s.serve(w, r)
		}
	}))
}

// IsLoopback reports whether a host name can only mean this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// authorize reports whether a request has the token, in its query or in a cookie. For one in the query, it sets the cookie.
func authorize(w http.ResponseWriter, r *http.Request, token string) bool {
	right := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }
	if right(r.URL.Query().Get("token")) {
		http.SetCookie(w, &http.Cookie{Name: tokenCookie, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		return true
	}
	cookie, err := r.Cookie(tokenCookie)
	return err == nil && right(cookie.Value)
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	query.Del("token")
	var body bytes.Buffer
	mediaType, err := s.render(&body, cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html"), query)
	switch {
	case missing(err):
		http.Error(w, "There is no such page.", http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		if strings.HasPrefix(mediaType, "text/") {
			mediaType += "; charset=utf-8"
		}
		w.Header().Set("Content-Type", mediaType)
		_, _ = body.WriteTo(w)
	}
}

// review records a review that was posted from a trial's page.
func (s *Site) review(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	parts := append(strings.Split(r.URL.Path, "/"), "", "")
	t, err := s.trial(parts[1], parts[2])
	if err != nil || s.Review == nil || s.Withhold {
		http.Error(w, "There is nothing to review here.", http.StatusNotFound)
		return
	}
	flag, err := strconv.Atoi(r.PostFormValue("flag"))
	decision := r.PostFormValue("decision")
	if err != nil || flag < 0 {
		flag = -1
		if decision != "pass" && decision != "fail" {
			http.Error(w, "Choose pass or fail.", http.StatusBadRequest)
			return
		}
	}
	seconds, _ := strconv.ParseFloat(r.PostFormValue("seconds"), 64)
	if math.IsNaN(seconds) {
		seconds = 0
	}
	review := result.Review{
		Of: r.PostFormValue("of"), Reviewer: r.PostFormValue("reviewer"), Reason: r.PostFormValue("reason"),
		Seconds: min(max(seconds, 0), 24*3600), Leaf: r.PostFormValue("leaf"), Pass: decision == "pass",
	}
	if err := s.Review(t.record, review, flag); err != nil {
		http.Error(w, "Not recorded: "+err.Error(), http.StatusConflict)
		return
	}
	http.Redirect(w, r, "index.html", http.StatusSeeOther)
}
