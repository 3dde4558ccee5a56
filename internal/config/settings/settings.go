// Package settings lets every flag also be set by a FLEET_* variable or by a key in a
// YAML file. A flag overrides a variable, and a variable overrides the file.
package settings

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
)

// CheckFlag asks a daemon to check its settings and exit.
const CheckFlag = "check-config"

const (
	configFlag      = "config"
	pathAnnotation  = "path"
	valueAnnotation = "required"
)

// Help returns the paragraph of --help that explains this, with one flag and value as the example.
func Help(flag, value string) string {
	return fmt.Sprintf(`A flag can also be set by a variable (--%s is %s) or by a key in the
--config file (%s: %s). A flag beats a variable, and a variable beats the file.`, flag, variable(flag), flag, value)
}

// Invalid marks an error as caused by a wrong setting, so that trying again will not help.
type Invalid struct{ Err error }

func (i Invalid) Error() string { return i.Err.Error() }
func (i Invalid) Unwrap() error { return i.Err }

// AddConfigFlag adds --config, which Load reads.
func AddConfigFlag(flags *pflag.FlagSet) {
	flags.String(configFlag, "", "read settings from this YAML `file`")
}

// Load fills in the flags that the command line left unset. A key that is no flag
// is an error, unless elsewhere is set and says that another command takes it.
func Load(flags *pflag.FlagSet, elsewhere func(key string) bool, sections ...Section) (Origins, error) {
	origins := Origins{}
	if err := loadVariables(flags, origins); err != nil || File(flags) == "" {
		return origins, err
	}
	return origins, file{path: File(flags), origins: origins, elsewhere: elsewhere, sections: sections}.load(flags)
}

// A Section is a key of the file that holds a list of entries, and has no flag.
type Section struct {
	Key string
	// Add makes a new entry, and declares its keys as flags, so that they are read
	// like all others. The entry is filled in before Add is called again.
	Add func(keys *pflag.FlagSet)
	// Empty, if set, is called for a list that is written as []. It is not called for a key with no value.
	Empty func()
}

// Read is Load for a program that does not share its file with other commands.
func Read(flags *pflag.FlagSet, sections ...Section) (Origins, error) {
	return Load(flags, nil, sections...)
}

// File returns the value of --config.
func File(flags *pflag.FlagSet) string { return flags.Lookup(configFlag).Value.String() }

// isSetting reports whether a flag may be set by a variable or the file. Those that ask for an action may
// not: FLEET_VERSION is a likely name for something else, and check-config in a file would stop every start.
func isSetting(flag *pflag.Flag) bool {
	return flag.Name != "help" && flag.Name != "version" && flag.Name != CheckFlag
}

// MarkPaths says that these flags name files. A relative path in the YAML file is then
// relative to that file's directory, so that it does not depend on the working directory.
func MarkPaths(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{pathAnnotation: nil}
	}
}

// RequireValues says that in the YAML file these keys must not be empty or 0, which would otherwise mean the default.
func RequireValues(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, valueAnnotation, nil) // it fails only for an unknown name
	}
}

func needsValue(flag *pflag.Flag) bool {
	_, ok := flag.Annotations[valueAnnotation]
	return ok
}

// checkGiven fails for a flag that RequireValues names, if the file has left it empty or 0.
func checkGiven(flag *pflag.Flag) error {
	switch value := flag.Value.String(); {
	case !needsValue(flag):
		return nil
	case !flag.Changed || value == "" || value == "[]":
		return errors.New("give a value, or leave the key out for its default")
	case value == "0" || value == "0s":
		return errors.New("want more than 0, or leave the key out for its default")
	default:
		return nil
	}
}

func isPath(flag *pflag.Flag) bool {
	_, ok := flag.Annotations[pathAnnotation]
	return ok
}

func isList(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}

func set(flag *pflag.Flag, values []string) error {
	for _, value := range values {
		err := flag.Value.Set(value)
		if want, ok := examples[flag.Value.Type()]; ok && err != nil {
			return fmt.Errorf("%s is not %s", Quote(value), want)
		} else if err != nil {
			return err
		}
	}
	flag.Changed = true
	return nil
}

// examples replace the standard parsers' errors, which name Go functions.
var examples = map[string]string{
	"bool":     "true or false",
	"int":      "a whole number",
	"float64":  "a plain number, such as 85 or 92.5",
	"duration": "a duration with a unit, such as 500ms, 10s, 2m or 24h; hours are the largest",
}
