package figure

import (
	"context"
	"strings"

	"github.com/klippa-app/go-pdfium/requests"
)

// PDFText returns the text of all pages of a PDF file.
func PDFText(ctx context.Context, data []byte) (string, error) {
	var text strings.Builder
	err := withPDF(ctx, data, func(file pdfFile) error {
		for i := range file.pages {
			page := requests.Page{ByIndex: &requests.PageByIndex{Document: file.document, Index: i}}
			got, err := file.renderer.GetPageText(&requests.GetPageText{Page: page})
			if err != nil {
				return err
			}
			text.WriteString(got.Text + "\n")
		}
		return nil
	})
	return text.String(), err
}
