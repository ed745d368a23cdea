package report

import (
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

const howToCheck = "JOB is the job folder that came with this certificate, and TASK the task's folder. " +
	"The first command prints the certificate again from the record. " +
	"The second checks every hash, holds the grade to the task, and replays the submission."

// Markdown writes the certificate in GitHub's dialect.
func (c *Certificate) Markdown(w io.Writer) error {
	text := func(s string) string { return each([]string{s}, markdown)[0] }
	fmt.Fprintf(w, "# Reproduction certificate: %s\n\n**%s**: %s.\n\n", text(c.Title), text(string(c.Verdict)), text(c.Headline))
	bullets := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "## %s\n\n- %s\n\n", title, strings.Join(each(lines, markdown), "\n- "))
		}
	}
	if len(c.Claims) > 0 {
		claims := Table{Title: "Claims", Header: []string{"Claim", "Paper", "Regenerated", "Met", "Probe"}}
		details := Table{Title: "How each was decided", Header: []string{"Claim", "Statement", "Read as", "Reason"}}
		for _, cl := range c.Claims {
			claims.Rows = append(claims.Rows, []string{
				cl.ID, cl.Paper, cl.Regenerated, map[bool]string{true: "yes", false: "NO"}[cl.Met], cl.Tested,
			})
			details.Rows = append(details.Rows, []string{cl.ID, cl.Statement, cl.ReadAs, cl.Reason})
		}
		Markdown(w, []Table{claims, details})
	}
	bullets("Remarks", c.Remarks)
	bullets("What this does not show", c.Caveats)
	Markdown(w, slices.Concat(c.Facts, c.Lists))
	_, err := fmt.Fprintf(w, "## To check it\n\n    %s\n\n%s\n\n## Software\n\n%s\n",
		strings.Join(each(c.Commands, strings.TrimSpace), "\n    "), howToCheck, markdown(plaintext.Line(c.Software, 100_000)))
	return err
}

const certificatePage = `<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"><title>Reproduction certificate: {{text .C.Title}}</title>
<style>{{.Style}} main { max-width: 960px; } dl { grid-template-columns: 7.5em 1fr; } dd { white-space: pre-wrap; } h3 .tag { margin-right: 8px; } @media print { section { break-inside: avoid; } }</style></head>
<body><main>{{with .C}}<h1>Reproduction certificate: {{text .Title}}</h1>
<section><p class="verdict"><span class="tag {{.Verdict}}">{{.Verdict}}</span>{{.Headline}}</p>{{with .Remarks}}<ul>{{range .}}<li>{{text .}}</li>{{end}}</ul>{{end}}</section>
{{with .Claims}}<section><h2>Claims</h2>{{range .}}<div class="node"><h3>{{if .Met}}<span class="tag pass">met</span>{{else}}<span class="tag fail">not met</span>{{end}}{{text .ID}}</h3>
{{with .Statement}}<p>{{text .}}</p>{{end}}<dl><dt>Paper</dt><dd>{{text .Paper}}</dd><dt>Regenerated</dt><dd>{{.Regenerated}}</dd>
{{if not .Met}}<dt>Reason</dt><dd>{{text .Reason}}</dd>{{end}}<dt>Read as</dt><dd><code>{{text .ReadAs}}</code></dd><dt>Probe</dt><dd>{{.Tested}}</dd></dl></div>{{end}}</section>{{end}}
{{with .Caveats}}<section><h2>What this does not show</h2><ul>{{range .}}<li>{{text .}}</li>{{end}}</ul></section>{{end}}
{{range .Facts}}<section><h2>{{.Title}}</h2><dl>{{range .Rows}}<dt>{{index . 0}}</dt><dd>{{text (index . 1)}}</dd>{{end}}</dl></section>{{end}}
{{range .Lists}}{{template "table" .}}{{end}}
<section><h2>To check it</h2>{{range .Commands}}<pre>{{text .}}</pre>{{end}}<p class="note">{{$.How}}</p></section>
<section><h2>Software</h2><p class="note">{{text .Software}}</p></section>{{end}}</main></body></html>
`

// HTML writes the certificate as one page that needs no other file, and has no script.
func (c *Certificate) HTML(w io.Writer) error {
	return template.Must(template.New("").Funcs(Funcs).Parse(certificatePage+Parts)).Execute(w, map[string]any{
		"Style": template.CSS(Style),
		"C":     c,
		"How":   howToCheck,
	})
}
