// Package compose reads the main service of a Compose file, and runs a file that has no other service on a backend with no Compose.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/mattn/go-shellwords"
	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/sandbox"
)

// Variables returns all that a sandbox's Compose file can read. GPU_ID names the GPUs that the sandbox holds.
func Variables(spec sandbox.Spec) []string {
	held := cmp.Or(strings.Join(spec.Devices.IDs, ","), "none")
	return sandbox.MergeEnv(spec.Compose.Env, []string{"GPU_ID=" + held})
}

// A mapping is one of a file's, with its values not yet read.
type mapping map[string]yaml.Node

// A file is a Compose file that is being read. Variables are filled into a value when it is read,
// so one that is missing matters only if it is used.
type file struct {
	Include  any
	Services map[string]mapping
	Volumes  map[string]map[string]any

	dir       string
	variables map[string]string
	// allowed reports whether the file may name a path of the host.
	allowed func(string) bool
	// err is the first mistake that was found.
	err error
}

func open(spec sandbox.Spec) (*file, error) {
	f := &file{dir: filepath.Dir(spec.Compose.File), variables: map[string]string{}, allowed: HostPaths(spec)}
	text, err := fields.ReadFile(spec.Compose.File)
	if err := cmp.Or(err, yaml.Unmarshal(text, f)); err != nil {
		return nil, err
	}
	for _, variable := range Variables(spec) {
		name, value, _ := strings.Cut(variable, "=")
		f.variables[name] = value
	}
	return f, f.readDefaults()
}

// readDefaults takes the variables that were not given from the .env beside the file, if there is one.
func (f *file) readDefaults() error {
	name := filepath.Join(f.dir, ".env")
	if _, err := os.Stat(name); err != nil {
		return nil
	}
	if !f.allowed(name) {
		return errors.New("its .env leads out of the task; copy it into the task")
	}
	text, err := fields.ReadFile(name)
	if err != nil {
		return err
	}
	defaults, err := dotenv.UnmarshalBytesWithLookup(text, f.lookup)
	for name, value := range defaults {
		if _, given := f.variables[name]; !given {
			f.variables[name] = value
		}
	}
	return err
}

func (f *file) lookup(name string) (string, bool) {
	value, set := f.variables[name]
	return value, set
}

func (f *file) mistake(format string, args ...any) {
	f.err = cmp.Or(f.err, fmt.Errorf(format, args...))
}

// decode reads a value, unless it is absent.
func (f *file) decode(node yaml.Node, value any) {
	if !node.IsZero() {
		f.err = cmp.Or(f.err, node.Decode(value))
	}
}

func (f *file) expand(text string) string {
	expanded, err := template.SubstituteWithOptions(text, f.lookup, template.WithoutLogging)
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		f.mistake("%w; set it, and pass --pass-env %s", err, missing.Variable)
	}
	f.err = cmp.Or(f.err, err)
	return expanded
}

// kind returns the kind of a value, or of the one that it is an alias of.
func kind(node yaml.Node) yaml.Kind {
	if node.Alias != nil {
		return node.Alias.Kind
	}
	return node.Kind
}

func (f *file) text(node yaml.Node) string {
	var text string
	f.decode(node, &text)
	return f.expand(text)
}

func (f *file) mapping(node yaml.Node) (m mapping) {
	f.decode(node, &m)
	return m
}

func (f *file) list(node yaml.Node) (texts []string) {
	f.decode(node, &texts)
	for i := range texts {
		texts[i] = f.expand(texts[i])
	}
	return texts
}

// words reads a command, which is a list or one line. It is nil if the value is absent or null.
func (f *file) words(node yaml.Node) []string {
	if kind(node) != yaml.ScalarNode || node.ShortTag() == "!!null" {
		return f.list(node)
	}
	words, err := shellwords.Parse(f.text(node))
	f.err = cmp.Or(f.err, err)
	return append([]string{}, words...)
}

// settings reads a mapping, or a list of NAME=value. A name alone has the value of that variable, if it is set.
func (f *file) settings(node yaml.Node) map[string]string {
	given := map[string]*string{}
	if kind(node) == yaml.SequenceNode {
		for _, item := range f.list(node) {
			name, value, hasValue := strings.Cut(item, "=")
			given[name] = nil
			if hasValue {
				given[name] = &value
			}
		}
	} else {
		for name, value := range f.mapping(node) {
			given[name] = nil
			if value.ShortTag() != "!!null" {
				given[name] = new(f.text(value))
			}
		}
	}
	settings := map[string]string{}
	for name, value := range given {
		if value != nil {
			settings[name] = *value
		} else if inherited, set := f.lookup(name); set {
			settings[name] = inherited
		}
	}
	return settings
}

// hostPath makes a path that is relative to dir absolute, and refuses one outside the task.
func (f *file) hostPath(dir, name string) string {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if strings.HasPrefix(name, "~") || !f.allowed(path) {
		f.mistake("it asks for the host's %s, which would let the task out of its sandbox; remove that", name)
	}
	return filepath.Clean(path)
}
