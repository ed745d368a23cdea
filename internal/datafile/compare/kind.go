package compare

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/reprise-eval/reprise/internal/datafile/figure"
	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/task/claim"
)

var (
	// unreadable are the extensions of formats that hold results and cannot be compared, and programs those of source code.
	unreadable = set(".pt .pth .ckpt .safetensors .dta .sav .xls .docx .pptx .zip .tar .db .sqlite .eps .ps .tif .tiff .bmp .webp " +
		".mp4 .wav .jld2 .fits")
	programs = set(".py .pyc .r .rmd .qmd .jl .m .do .sh .c .cc .cpp .h .f .f90 .o .so .mod .js .css .java .class .lock .toml .bib .bbl " +
		".aux .toc .blg .fls .fdb_latexmk .sty .cls .map")
	// settingsFiles name the files in which a program keeps what it was told.
	settingsFiles = set("config configs configuration args arguments params hparams hyperparameters settings options opts requirements " +
		"environment sessioninfo versions readme license")
	// workingFiles name the binary files in which a program keeps its state for later.
	workingFiles = set("model models weights checkpoint checkpoints ckpt scaler encoder tokenizer vectorizer cache")
)

var typesettersLog = plaintext.Pattern(`^This is \w*TeX,`)

// MayRead reports whether a file of this name may be one that can be compared.
func MayRead(name string) bool { return whyUnread(name) == "" }

func whyUnread(name string) string {
	base := strings.TrimSuffix(strings.ToLower(path.Base(name)), ".gz")
	extension := path.Ext(base)
	stem := labelWords(strings.TrimSuffix(base, extension))
	isWorking := func(word string) bool { return workingFiles[word] }
	switch {
	case unreadable[extension]:
		return fmt.Sprintf("reprise cannot compare %s files", extension)
	case programs[extension] || strings.HasPrefix(base, "."):
		return "it is no result"
	case IsBinary(name) && slices.ContainsFunc(stem, isWorking) && !slices.Contains(stem, "results"):
		return "it holds a fitted model or a cache"
	case figure.IsNamed(name):
	case len(stem) == 1 && settingsFiles[stem[0]] || slices.Equal(stem, []string{"session", "info"}):
		return "it records settings"
	}
	return ""
}

// KindOf returns the kind of claim that compares a committed file with a regenerated one. If there is none, it says why.
func KindOf(name string, committed []byte) (kind claim.Kind, whyNot string) {
	if why := whyUnread(name); why != "" {
		return "", why
	}
	if typesettersLog().Match(committed) {
		return "", "it is a log of TeX's"
	}
	kind = claim.File
	if figure.IsNamed(name) {
		kind = claim.Figure
	}
	if _, err := ReadReference(context.Background(), kind, name, committed); err != nil {
		return "", err.Error()
	}
	return kind, ""
}
