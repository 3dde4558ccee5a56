// Package settings gives every flag two more homes: a FLEET_* variable and a key
// in a YAML file. A flag beats a variable, and a variable beats the file.
package settings

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const configFlag = "config"

// Help explains the three homes, for a program's --help, by one flag and a value for it.
func Help(flag, value string) string {
	return fmt.Sprintf(`A flag can also be set by a variable (--%s is %s) or by a key in the
--config file (%s: %s). A flag beats a variable, and a variable beats the file.`, flag, variable(flag), flag, value)
}

func variable(flag string) string {
	return "FLEET_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Invalid marks an error as that of a wrong setting, which trying again will not mend.
type Invalid struct{ Err error }

func (i Invalid) Error() string { return i.Err.Error() }
func (i Invalid) Unwrap() error { return i.Err }

// AddConfigFlag adds --config, which Load reads.
func AddConfigFlag(flags *pflag.FlagSet) {
	flags.String(configFlag, "", "read settings from this YAML `file`")
}

// Load fills in the flags that the command line left unset. A key that is no flag
// is an error, unless elsewhere is set and says that another command takes it.
func Load(flags *pflag.FlagSet, elsewhere func(key string) bool) error {
	var err error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variable(flag.Name)
		value := os.Getenv(name)
		if err != nil || value == "" || flag.Changed || !isSetting(flag) {
			return
		}
		values := []string{strings.TrimSpace(value)}
		if isList(flag) {
			values = strings.Fields(value)
		}
		if cause := set(flag, values); cause != nil {
			err = fmt.Errorf("%s: %w", name, cause)
		}
	})
	if path := flags.Lookup(configFlag).Value.String(); err == nil && path != "" {
		return loadFile(flags, path, elsewhere)
	}
	return err
}

// isSetting leaves out the flags that are requests. FLEET_VERSION, in
// particular, is a likely name for something else.
func isSetting(flag *pflag.Flag) bool { return flag.Name != "help" && flag.Name != "version" }

func isList(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}

func set(flag *pflag.Flag, values []string) error {
	for _, value := range values {
		err := flag.Value.Set(value)
		if want, ok := examples[flag.Value.Type()]; ok && err != nil {
			return fmt.Errorf("%q is not %s", value, want)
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
	"duration": "a duration with a unit, such as 500ms, 10s or 2m",
}
