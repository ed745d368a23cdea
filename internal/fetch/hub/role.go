package hub

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Role is what a link should lead to.
type Role string

// The roles.
const (
	Code    Role = "code"
	Dataset Role = "dataset"
	Weights Role = "weights"
)

// Roles lists them.
var Roles = []Role{Code, Dataset, Weights}

var (
	codeFiles   = strings.Fields(".py .ipynb .sh .r .jl .m .c .cc .cpp .cu .rs .go .java .scala .lua .f .f90 .lean .ml .hs")
	weightFiles = strings.Fields(
		".pt .pth .ckpt .safetensors .bin .h5 .keras .onnx .npz .pkl .gguf .msgpack .tflite .pb .joblib .pdparams")
	dataFiles = strings.Fields(".csv .tsv .json .jsonl .parquet .arrow .npy .npz .h5 .hdf5 .mat .nc .pkl .pt .bin .txt .dat .xlsx " +
		".tfrecord .wav .flac .mp4 .png .jpg .jpeg .xyz")
	archiveFiles = strings.Fields(".zip .tar .gz .tgz .xz .zst .bz2 .7z")
	// boilerplate is what a repository has before anything is released.
	boilerplate = regexp.MustCompile(`(?i)(^|/)(\.|(requirements|licen[cs]e|readme|notice|cmakelists)[^/]*$|` +
		`(setup\.py|__init__\.py|training_args\.bin|(\w+_)?config\.json|dataset_infos?\.json|package(-lock)?\.json)$)`)
	picture = regexp.MustCompile(`(?i)^[^/]*\.(png|jpe?g|mp4)$|(^|/)(assets?|docs?|fig(ure)?s?|static|imgs?|media)/`)
)

// matchesFile reports whether a file is of the role's kind, going by its name. An archive
// counts only when it is what was linked, or is data.
func (role Role) matchesFile(name string, linked bool) bool {
	extension := strings.ToLower(path.Ext(name))
	switch {
	case boilerplate.MatchString(name):
		return false
	case slices.Contains(archiveFiles, extension):
		return linked || role == Dataset
	case role == Dataset:
		return slices.Contains(dataFiles, extension) && !picture.MatchString(name)
	case role == Weights:
		return slices.Contains(weightFiles, extension)
	}
	return slices.Contains(codeFiles, extension)
}
