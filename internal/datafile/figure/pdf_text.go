package figure

import (
	"context"
	"strings"

	"github.com/klippa-app/go-pdfium/requests"
)

// text returns that of one page.
func (p pdfFile) text(index int) (string, error) {
	page := requests.Page{ByIndex: &requests.PageByIndex{Document: p.document, Index: index}}
	got, err := p.renderer.GetPageText(&requests.GetPageText{Page: page})
	if err != nil {
		return "", err
	}
	return got.Text, nil
}

// PDFText returns the text of all pages of a PDF file.
func PDFText(ctx context.Context, data []byte) (string, error) {
	var text strings.Builder
	err := withPDF(ctx, data, func(file pdfFile) error {
		for i := range file.pages {
			page, err := file.text(i)
			if err != nil {
				return err
			}
			text.WriteString(page + "\n")
		}
		return nil
	})
	return text.String(), err
}
