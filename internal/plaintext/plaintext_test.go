package plaintext

import (
	"bytes"
	"flag"
	"fmt"
	"io"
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

func TestInvalidBytesAreReplacedOrRefused(t *testing.T) {
	for _, mark := range []string{"", "\uFEFF"} {
		data := []byte(mark + strings.Repeat("é\r\n", 5000) + "caf\xe9 0.5")
		if got := string(Decode(data)); got != strings.Repeat("é\n", 5000)+"caf\uFFFD 0.5" {
			t.Errorf("Decode ends with %q", got[len(got)-20:])
		}
		if got, _ := io.ReadAll(NewReader(bytes.NewReader(data))); !bytes.HasSuffix(got, []byte("é\r\ncaf\uFFFD 0.5")) {
			t.Errorf("NewReader ends with %q", got[len(got)-20:])
		}
		if _, err := StrictText(data); fmt.Sprint(err) != "line 5001 has a byte that is not UTF-8; save the file as UTF-8" {
			t.Errorf("StrictText gives %v", err)
		}
	}
	for _, data := range []string{"", "\uFFFD", "\xFF\xFE\xe9\x00"} {
		if text, err := StrictText([]byte(data)); err != nil || text == nil {
			t.Errorf("%q: got %q, %v", data, text, err)
		}
	}
}

func TestTextNamesWhatItCannotRead(t *testing.T) {
	for data, want := range map[string]string{
		"\x1F\x8B\x08\x00":                  "gzip",
		"a\x00b\x00":                        "UTF-16 without a byte order mark",
		"\xFF\xFE\x00\x00a\x00\x00\x00":     "UTF-32",
		"\x00\x00\xFE\xFF\x00\x00\x00a":     "UTF-32",
		strings.Repeat("\x80", 15) + "\x00": "binary",
	} {
		if _, err := Text([]byte(data)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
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
