package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/fleetmon/fleetmon/internal/text/spelling"
)

// file sets flags from the keys of a YAML file.
type file struct {
	path      string
	origins   Origins
	elsewhere func(key string) bool
	sections  []Section
}

func (f file) load(flags *pflag.FlagSet) error {
	root, err := readYAML(f.path)
	if err != nil || root == nil {
		return err
	}
	return f.mapping(root, flags, "--")
}

func (f file) at(node *yaml.Node) string { return fmt.Sprintf("%s:%d", f.path, node.Line) }

// mapping reads the whole file, or one entry of a section. prefix and a key's name make up its key in Origins.
func (f file) mapping(node *yaml.Node, flags *pflag.FlagSet, prefix string) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("%s: want lines of the form \"key: value\", with a space after the colon", f.at(node))
	}
	firstLine := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], resolved(node.Content[i+1])
		written := strings.ToLower(strings.ReplaceAll(key.Value, "_", "-"))
		name, flag := written, flags.Lookup(written)
		section := slices.IndexFunc(f.sections, func(s Section) bool { return s.Key == written })
		switch {
		case section >= 0:
		case flag == nil && f.elsewhere != nil && f.elsewhere(written):
			continue
		case flag == nil || flag.Name == configFlag || !isSetting(flag):
			return fmt.Errorf("%s: unknown key %s; %s", f.at(key), Quote(key.Value), f.advice(written, flags))
		default:
			name = flag.Name
		}
		if line, seen := firstLine[name]; seen {
			return fmt.Errorf("%s: %s is already set on line %d", f.at(key), written, line)
		}
		firstLine[name] = key.Line

		origin := f.at(key) + ": " + written
		if section >= 0 {
			if err := f.entries(value, f.sections[section]); err != nil {
				return err
			}
			continue
		}
		if !flag.Changed {
			f.origins[prefix+name] = origin
		}
		if err := cmp.Or(f.value(value, flag), checkGiven(flag)); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	return nil
}

func (f file) value(node *yaml.Node, flag *pflag.Flag) error {
	values, err := scalars(node, isList(flag))
	if err != nil || flag.Changed || len(values) == 0 {
		return err
	}
	if needsValue(flag) && len(values) < len(node.Content) {
		return errors.New(`an item is empty, or is ~ or null, which YAML takes for nothing; put it in quotes`)
	}
	if isPath(flag) && strings.HasPrefix(values[0], "~") {
		return errors.New("only a shell expands ~; write the whole path")
	}
	if isPath(flag) && values[0] != "" && !filepath.IsAbs(values[0]) {
		values[0] = filepath.Join(filepath.Dir(f.path), values[0])
	}
	return set(flag, values)
}

func (f file) entries(list *yaml.Node, section Section) error {
	if isNull(list) {
		return nil
	}
	if list.Kind != yaml.SequenceNode {
		return fmt.Errorf("%s: %s: want a list, where each entry starts with \"- \"", f.at(list), section.Key)
	}
	if len(list.Content) == 0 && section.Empty != nil {
		section.Empty()
	}
	inner := file{path: f.path, origins: f.origins}
	for i, entry := range list.Content {
		name := fmt.Sprintf("%s[%d]", section.Key, i)
		f.origins[name] = f.at(entry) + ": " + section.Key
		keys := pflag.NewFlagSet(name, pflag.ContinueOnError)
		keys.SortFlags = false
		section.Add(keys)
		if err := inner.mapping(resolved(entry), keys, name+"."); err != nil {
			return err
		}
	}
	return nil
}

// advice says what to write in place of an unknown key.
func (f file) advice(key string, flags *pflag.FlagSet) string {
	var known, sections []string
	for _, flag := range settingsOf(flags) {
		if flag.Name != configFlag {
			known = append(known, flag.Name)
		}
	}
	for _, section := range f.sections {
		sections = append(sections, section.Key)
	}
	known = append(known, sections...)
	// A key of another tool may have one more word, as current-context has.
	_, rest, found := strings.Cut(key, "-")
	if found && spelling.Closest(key, known) == "" && slices.Contains(known, rest) {
		return Suggest(rest, known)
	}
	isEntry := flags.Lookup(configFlag) == nil
	if isEntry || spelling.Closest(key, known) != "" {
		return Suggest(key, known)
	}
	return "the keys are " + strings.Join(append(sections, "the flags that --help lists"), ", ")
}
