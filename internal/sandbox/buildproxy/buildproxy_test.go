package buildproxy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
)

func TestEveryStageGetsTheArguments(t *testing.T) {
	// Each @ marks where they belong.
	for _, marked := range []string{
		"ARG BASE=a\nFROM ${BASE} AS first\n@RUN true\nfrom first\n@",
		"FROM \\\n# a comment\n  --platform=linux/amd64 a\n@RUN python -c '\\\nfrom os import path'\n",
		"FROM a\n@RUN python <<'END'\nfrom os import path\nEND\nFROM b\n@RUN cat <<<word\nFROM c\n@",
	} {
		got := string(withArguments([]byte(strings.ReplaceAll(marked, "@", "")), []string{"A=b c"}))
		if want := strings.ReplaceAll(marked, "@", "ARG A=\"b c\"\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnArgumentThatSpellsOutThePublicIndexLeadsToTheMirror(t *testing.T) {
	for _, c := range []struct{ dockerfile, given, want string }{
		{"ARG INDEX=https://pypi.org/simple\n", "", "http://pypi.org/simple"},
		{"ARG INDEX\n", "https://pypi.org/simple/", "http://pypi.org/simple"},
		{"ARG INDEX=https://pypi.org/simple\n", "https://own.test/simple", "https://own.test/simple"},
		{"ARG INDEX=https://own.test/simple\n", "", ""},
	} {
		r := Recipe{Dockerfile: []byte("FROM a\n" + c.dockerfile)}
		if c.given != "" {
			r.Args = map[string]string{"INDEX": c.given}
		}
		if got := r.withoutPublicHosts([]string{"INDEX=http://pypi.org/simple"})["INDEX"]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyTheBuildIsServed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "mirrored ", r.URL.Path) }))
	defer server.Close()
	t.Setenv("REPRISE_CACHE", t.TempDir())
	t.Setenv(mirror.Variable, "only deb.debian.org/debian="+server.URL)
	err := Build(t.Context(), Recipe{Dockerfile: []byte("FROM a")}, "127.0.0.1", func(r Recipe) error {
		proxy, err := url.Parse(regexp.MustCompile(`http_proxy="(.*)"`).FindStringSubmatch(string(r.Dockerfile))[1])
		if err != nil {
			return err
		}
		for login, want := range map[*url.Userinfo]string{
			proxy.User:                 "200 mirrored /README",
			nil:                        "407",
			url.UserPassword("a", "b"): "407",
		} {
			proxy.User = login
			client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}}
			reply, err := client.Get("http://deb.debian.org/debian/README")
			if err != nil {
				return err
			}
			body, _ := io.ReadAll(reply.Body)
			_ = reply.Body.Close()
			if got := fmt.Sprint(reply.StatusCode, " ", string(body)); !strings.HasPrefix(got, want) {
				t.Errorf("as %v: got %s, want %s", login, got, want)
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
