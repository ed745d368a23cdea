package plaintext

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestExcerptAccountsForEveryByte(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	marker := regexp.MustCompile(`\n\[\.\.\. (\d+) of \d+ bytes cut here \.\.\.\]\n`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("aé€😀"))).Draw(t, "text")
		limit := rapid.IntRange(12, 40).Draw(t, "limit")
		e := NewExcerpt(limit)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "write")
			_, _ = e.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		got := e.String()
		if len(text) <= limit {
			if got != text {
				t.Fatalf("got %q", got)
			}
			return
		}
		ends := marker.Split(got, 2)
		if len(ends) != 2 || !strings.HasPrefix(text, ends[0]) || !strings.HasSuffix(text, ends[1]) || !utf8.ValidString(got) ||
			marker.FindStringSubmatch(got)[1] != fmt.Sprint(len(text)-len(ends[0])-len(ends[1])) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestDecode(t *testing.T) {
	for _, data := range []string{"a\nb", "\xEF\xBB\xBFa\r\nb", "a\rb", "\xFF\xFEa\x00\r\x00\n\x00b\x00", "\xFE\xFF\x00a\x00\n\x00b"} {
		if got := string(Decode([]byte(data))); got != "a\nb" {
			t.Errorf("%q: got %q", data, got)
		}
	}
}

func TestLineCannotDriveATerminal(t *testing.T) {
	if got := Line("a\x1b[2J\r\n\u202eb\u009b", 100); got != `a\x1b[2J \u202eb\x9b` {
		t.Errorf("got %q", got)
	}
}

func TestShellQuote(t *testing.T) {
	for _, word := range []string{"", "plain", "a b", "it's", "a$(echo x)b", "a\nb", "*"} {
		if got, err := exec.Command("bash", "-c", "printf '[%s]' "+ShellQuote(word)).Output(); err != nil || string(got) != "["+word+"]" {
			t.Errorf("%q: got %q, %v", word, got, err)
		}
	}
}
