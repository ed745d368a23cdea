//go:build integration

package paper

import (
	"os"
	"path/filepath"
	"testing"
)

const pdf = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R` +
	`/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>>>>>>> endobj
4 0 obj <</Length 152>> stream
BT /F 10 Tf 50 700 Td (The measured thresh-) Tj 0 -12 Td (old is 0.5927 here.) Tj ` +
	`300 12 Td (The second column) Tj 0 -12 Td (says something else.) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
%%EOF`

func TestIntegrationPDF(t *testing.T) {
	dir := folder(t, map[string]string{"-a.PDF": pdf, "broken.pdf": "not one"})
	p, err := Open(t.Context(), filepath.Join(dir, "-a.PDF"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := p.Support("The measured threshold is 0.5927", atLeast(0.5927)); err != nil {
		t.Errorf("%v in %q", err, p.Text)
	}
	saved := t.TempDir()
	if err := p.Save(saved); err != nil {
		t.Fatal(err)
	}
	if list, _ := os.ReadDir(saved); len(list) != 2 || list[0].Name() != "paper.pdf" || list[1].Name() != "paper.txt" {
		t.Errorf("saved %v", list)
	}
	if _, err := Open(t.Context(), filepath.Join(dir, "broken.pdf")); err == nil {
		t.Error("a broken PDF was read")
	}
}
