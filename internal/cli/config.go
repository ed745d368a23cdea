package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise-eval/reprise/internal/datafile/fields"
	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/stage/agent"
)

const configFile = "reprise.toml"

// configure fills in, from the settings file, the flags that were not given, and checks the result.
func (o *options) configure(cmd *cobra.Command) error {
	config, err := o.readConfig(cmd, true)
	if err != nil {
		return err
	}
	o.Models = config.Models
	o.Programs = config.Programs
	o.GPUMultipliers = config.GPUMultipliers
	return o.check()
}

// readConfig returns the file's tables, and applies its flags if asked to.
func (o *options) readConfig(cmd *cobra.Command, applyFlags bool) (tables settings, err error) {
	name := cmp.Or(o.config, configFile)
	config, err := fields.ReadTOML(name, name)
	if errors.Is(err, fs.ErrNotExist) && o.config == "" {
		return tables, nil
	}
	if err != nil {
		return tables, err
	}
	tables.Models = decodeTables[model.Settings](config.Table("models"))
	tables.Programs = decodeTables[agent.Program](config.Table("agents"))
	tables.GPUMultipliers = map[string]float64{}
	multipliers := config.Table("gpu_multipliers")
	for _, device := range multipliers.Keys() {
		tables.GPUMultipliers[device] = multipliers.Positive(device)
	}
	for _, name := range allFlags(cmd.Root()) {
		// A key may be written as the flag is, or with underscores as elsewhere in TOML.
		value := config.Value(name)
		if underscored := config.Value(strings.ReplaceAll(name, "-", "_")); value == nil {
			value = underscored
		} else if underscored != nil && strings.Contains(name, "-") {
			config.Mistakef("%s is set twice, with - and with _; keep one", name)
		}
		if flag := cmd.Flags().Lookup(name); applyFlags && value != nil && flag != nil && !flag.Changed {
			if err := setFlag(flag, value); err != nil {
				config.Mistakef("%s: %v", name, err)
			}
			flag.Changed = true
		}
	}
	config.RejectUnknown()
	if len(config.Mistakes()) > 0 {
		return tables, errors.New(strings.Join(config.Mistakes(), "\n"))
	}
	return tables, nil
}

func allFlags(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	for _, sub := range cmd.Commands() {
		names = append(names, allFlags(sub)...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "help" || name == "config" || name == "version" })
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func setFlag(flag *pflag.Flag, value any) error {
	items, isList := value.([]any)
	if _, takesList := flag.Value.(pflag.SliceValue); isList && !takesList {
		return errors.New("it takes one value, not a list")
	}
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		text := fmt.Sprint(item)
		if x, ok := item.(float64); ok && strings.HasPrefix(flag.Value.Type(), "string") {
			return errors.New("it needs quotes, or 1.10 would be read as 1.1")
		} else if ok {
			text = strconv.FormatFloat(x, 'f', -1, 64)
		} else if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(text, "~/") { // as a shell does for a flag
			text = home + text[1:]
		}
		if _, isTable := item.(map[string]any); isTable || flag.Value.Set(text) != nil {
			return fmt.Errorf("%q is not a valid %s", text, flag.Value.Type())
		}
	}
	return nil
}

// decodeTables reads a table of tables into structs, by their JSON names.
func decodeTables[T any](outer *fields.Table) map[string]T {
	out := map[string]T{}
	for _, name := range outer.Keys() {
		table, values := outer.Table(name), map[string]any{}
		for field := range reflect.TypeFor[T]().Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); table.Has(key) {
				values[key] = table.Value(key)
			}
		}
		table.RejectUnknown()
		var decoded T
		data, err := json.Marshal(values)
		if err == nil {
			err = json.Unmarshal(data, &decoded)
		}
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			table.Mistakef("%s must be of type %s, not a %s", wrong.Field, wrong.Type, wrong.Value)
		} else if err != nil {
			table.Mistakef("%v", err)
		}
		out[name] = decoded
	}
	return out
}
