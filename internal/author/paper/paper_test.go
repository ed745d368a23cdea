package paper

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-eval/reprise/internal/record"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := record.WriteFile(filepath.Join(dir, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLaTeXIsReadAsPublished(t *testing.T) {
	dir := folder(t, map[string]string{
		"outside.tex":     "private",
		"p/README.md":     strings.Repeat("How to build. ", 100),
		"p/figure.tex":    `\documentclass{standalone}`,
		"p/unused.tex":    strings.Repeat("an old draft ", 100),
		"p/sec/one.tex":   "\ufeffWe reach 91.3\\% % was 99.9\r\n\\input{sec/one}\\iffalse 88.8 \\fi",
		"p/sec/table.tex": `A & 1 \\% 77.7`,
		"p/ms.tex": "\\documentclass{article}\n\\input{sec/one}\n\\input sec/table\n" +
			"\\input{../outside}\\url{a.org/b%20c}\\end{document} 66.6",
	})
	for _, name := range []string{"p", "p/ms.tex"} {
		p, err := Open(t.Context(), filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if want := `\documentclass{article} We reach 91.3% \input{sec/one} A & 1 \\ \input{../outside}\url{a.org/b%20c}`; p.plain != want {
			t.Errorf("%s reads as %s", name, p.plain)
		}
		saved := t.TempDir()
		if err := p.Save(saved); err != nil {
			t.Fatal(err)
		}
		if again, err := Open(t.Context(), saved); err != nil || again.Text != p.Text {
			t.Errorf("the copy of %s differs: %v", name, err)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.docx":     "x",
		"blank.md":   " \n",
		"big.txt":    strings.Repeat("x", maxTextBytes+1),
		"none/a.png": "",
		"a.pdf":      "%PDF",
	})
	t.Setenv("PATH", "")
	for name, want := range map[string]string{
		"a.docx":   "not a PDF",
		"blank.md": "no text",
		"big.txt":  "over 8 MiB",
		"none":     "holds no",
		"a.pdf":    "poppler",
	} {
		if _, err := Open(t.Context(), filepath.Join(dir, name)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSupport(t *testing.T) {
	const text = "In Table 3, our ﬁne-tuned net-\nwork reaches 91.35\\% on CIFAR10. The energy shifts by \u22120.5 eV.\n" +
		"The loss is $1.2 \\times 10^{-3}$ after 1{,}500 steps."
	p := &Paper{plain: normalize(text)}
	for _, c := range []struct {
		quote string
		value float64
		want  string // the passage, or a part of the error
	}{
		{"our fine-tuned network reaches 91.35%", 91.35, "our fine-tuned net- work reaches 91.35%"},
		{"The energy shifts by -0.5", -0.5, "The energy shifts by -0.5"},
		{`The loss is $1.2 \times 10^{-3}$`, 0.0012, `The loss is $1.2 \times 10^{-3}$`},
		{"our finetuned network reaches 91.3", 91.3, "does not state 91.3;"},
		{"our finetuned network reaches 91.35%", 0.9135, "does not state"},
		{"1.35% on CIFAR10. The energy", 1.35, "does not state"},
		{"91.35% on CIFAR10. The energy", 10, "does not state"},
		{"The energy shifts by -0.5", 0.5, "does not state"},
		{"In Table 3, our fine-tuned", 3, "does not state"},
		{"our fine-tuned network reaches 95%", 95, "does not contain"},
		{"91.35", 91.35, "must have 15"},
	} {
		passage, err := p.Support(c.quote, atLeast(c.value))
		if err == nil && passage != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q for %g: %q, %v", c.quote, c.value, passage, err)
		}
	}
}

func atLeast(x float64) claim.Bar { return claim.Bar{Kind: claim.Threshold, Op: ">=", Value: &x} }

func TestABarMustTellTheBaselineApart(t *testing.T) {
	p := &Paper{plain: "Our method scores 91.3. The old one scores 89.9."}
	for baseline, want := range map[float64]string{89.9: "is met by the baseline", 50: "does not state the baseline_value"} {
		_, err := p.Support("Our method scores 91.3", claim.Bar{Kind: claim.PointEstimate, Value: new(91.3), BaselineValue: &baseline})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%g: %v", baseline, err)
		}
	}
}

func TestNumbers(t *testing.T) {
	for text, want := range map[string][]float64{
		"0.8-1.0, 80%-90%, 3--4":         {0.8, 1, 80, 90, 3, 4},
		`\textbf{77.0}$\pm$1.8 & $-$.25`: {77, 1.8, -0.25},
		"1,234.5 or 1,2 or 2e-3":         {1234.5, 1, 2, 0.002},
		"4.5×10-3 with ResNet-50 [x]":    {0.0045},
		`2.59x, as in \cite{li2020}`:     {2.59},
	} {
		if got := numbers(text); !slices.Equal(got, want) {
			t.Errorf("%s: %v", text, got)
		}
	}
}

func TestArxivID(t *testing.T) {
	for name, want := range map[string]string{
		" arXiv:2505.11483v2": "2505.11483v2", "https://arxiv.org/pdf/2505.11483.pdf": "2505.11483", "cond-mat/0005264": "cond-mat/0005264",
		"../2505.11483": "", "paper.pdf": "",
	} {
		if got := ArxivID(name); got != want {
			t.Errorf("%q gives %q", name, got)
		}
	}
}

// Each short line of a real paper supports the number that it states.
func TestRealPapersCanBeQuoted(t *testing.T) {
	data := os.Getenv("REPRISE_TESTDATA")
	if data == "" {
		t.Skip("REPRISE_TESTDATA is not set")
	}
	p, err := Open(t.Context(), filepath.Join(data, "paperbench/papers/semantic-self-consistency"))
	if err != nil {
		t.Fatal(err)
	}
	quoted := 0
	for line := range strings.Lines(p.Text) {
		if stated := numbers(normalize(line)); len(stated) > 0 && len(normalize(line)) >= shortestQuote && len(line) < 300 {
			if _, err := p.Support(line, atLeast(stated[0])); err != nil {
				t.Error(err)
			}
			quoted++
		}
	}
	if quoted < 50 {
		t.Errorf("only %d lines were quoted", quoted)
	}
}
