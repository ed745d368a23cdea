package figure

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"io"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/reprise-eval/reprise/internal/plaintext"
)

// Limits on drawing a PDF.
const (
	maxPages   = 40
	pdfTimeout = 2 * time.Minute
	// pageSide is the length, in pixels, of a page's longer side.
	pageSide = 1400
)

// ErrRenderer is a fault of the program that draws PDFs, and not of the file.
var ErrRenderer = errors.New("the PDF could not be drawn")

// renderers starts PDFium, which takes a few seconds. It is compiled to WebAssembly, so it draws the same pixels on every
// machine, and a hostile file can reach nothing: it is given no folder.
var renderers = sync.OnceValues(func() (pdfium.Pool, error) {
	const memoryPages = 1 << 30 / (64 << 10)
	runtime := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(memoryPages).
		WithCloseOnContextDone(true)
	return webassembly.Init(webassembly.Config{
		MaxTotal:      -1,
		FSConfig:      wazero.NewFSConfig(),
		RuntimeConfig: runtime,
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
})

// A pdfFile is an open file.
type pdfFile struct {
	renderer pdfium.Pdfium
	document references.FPDF_DOCUMENT
	pages    int
}

// withPDF opens a file for use, and bounds the time that use may take.
func withPDF(ctx context.Context, data []byte, use func(pdfFile) error) error {
	pool, err := renderers()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRenderer, err)
	}
	ctx, cancel := context.WithTimeout(ctx, pdfTimeout)
	defer cancel()
	renderer, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRenderer, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = renderer.Kill() })
	file, err := openPDF(renderer, data)
	if err == nil {
		err = use(file)
	}
	if !stop() {
		return fmt.Errorf("%w: %w", ErrRenderer, context.Cause(ctx))
	}
	_ = renderer.Close()
	if err != nil {
		return fmt.Errorf("it is damaged: %s", plaintext.Line(err.Error(), 100))
	}
	return nil
}

func openPDF(renderer pdfium.Pdfium, data []byte) (pdfFile, error) {
	opened, err := renderer.OpenDocument(&requests.OpenDocument{File: &data})
	if err != nil {
		return pdfFile{}, err
	}
	count, err := renderer.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return pdfFile{}, err
	}
	return pdfFile{renderer, opened.Document, count.PageCount}, nil
}

// draw returns a page, counted from 0, on white paper of at least a given width.
func (p pdfFile) draw(index, width int) (*image.RGBA, error) {
	page, err := p.renderer.RenderPageInPixels(&requests.RenderPageInPixels{
		Page:   requests.Page{ByIndex: &requests.PageByIndex{Document: p.document, Index: index}},
		Width:  pageSide,
		Height: pageSide,
	})
	if err != nil {
		return nil, err
	}
	defer page.Cleanup()
	drawn := page.Result.RenderedImage
	sheet := whitePage(max(width, drawn.Bounds().Dx()), drawn.Bounds().Dy())
	draw.Draw(sheet, sheet.Rect, drawn, image.Point{}, draw.Over)
	return sheet, nil
}

// readPages draws a file's pages one below the other.
func (f *Figure) readPages(file pdfFile) error {
	if file.pages > maxPages {
		f.unseen = fmt.Sprintf("the pages after the first %d", maxPages)
	}
	width := pageSide
	if file.pages == 1 {
		width = 0
	}
	f.pixels = &image.RGBA{}
	for index := range min(file.pages, maxPages) {
		sheet, err := file.draw(index, width)
		if err != nil {
			return err
		}
		f.pixels.Pix = append(f.pixels.Pix, sheet.Pix...)
		f.pixels.Stride = sheet.Stride
		f.pixels.Rect.Max = image.Pt(sheet.Rect.Dx(), f.pixels.Rect.Dy()+sheet.Rect.Dy())
		text, err := file.text(index)
		if err != nil {
			return err
		}
		f.digits += strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	return nil
}

// CountPages returns how many pages a PDF file has.
func CountPages(ctx context.Context, data []byte) (pages int, err error) {
	err = withPDF(ctx, data, func(file pdfFile) error {
		pages = file.pages
		return nil
	})
	return pages, err
}

// DrawPage returns one page of a PDF file, counted from 1, as a PNG file.
func DrawPage(ctx context.Context, data []byte, number int) (picture []byte, err error) {
	err = withPDF(ctx, data, func(file pdfFile) error {
		sheet, err := file.draw(number-1, 0)
		if err == nil {
			picture = encode(sheet)
		}
		return err
	})
	return picture, err
}
