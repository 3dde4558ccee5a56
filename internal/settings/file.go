package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

func loadFile(flags *pflag.FlagSet, path string, elsewhere func(string) bool) error {
	root, err := readYAML(path)
	if err != nil || root == nil {
		return err
	}
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf("%s:%d: want lines of the form \"key: value\"", path, root.Line)
	}
	firstLine := map[string]int{}
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		name := strings.ToLower(strings.ReplaceAll(key.Value, "_", "-"))
		flag := flags.Lookup(name)
		if flag == nil && elsewhere != nil && elsewhere(name) {
			continue
		}
		if flag == nil || flag.Name == configFlag || !isSetting(flag) {
			return fmt.Errorf("%s:%d: unknown key %q; the keys are the flags that --help lists", path, key.Line, key.Value)
		}
		if line, seen := firstLine[flag.Name]; seen {
			return fmt.Errorf("%s:%d: %s is already set on line %d", path, key.Line, flag.Name, line)
		}
		firstLine[flag.Name] = key.Line

		values, err := scalars(value, isList(flag))
		if err == nil && !flag.Changed && len(values) > 0 {
			err = set(flag, values)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %s: %w", path, key.Line, flag.Name, err)
		}
	}
	return nil
}

// readYAML returns the file's one document, or nil if it holds none.
func readYAML(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: larger than 1 MiB", path)
	}

	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w (want lines of the form \"key: value\", with plain spaces and no tabs)", path, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document; put all settings in one", path, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func scalars(node *yaml.Node, list bool) ([]string, error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return scalars(node.Alias, list)
	case isNull(node):
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		return []string{strings.TrimSpace(node.Value)}, nil
	case node.Kind != yaml.SequenceNode || !list:
		return nil, errors.New("want a plain value")
	}
	var values []string
	for _, item := range node.Content {
		value, err := scalars(item, false)
		if err != nil {
			return nil, err
		}
		values = append(values, value...)
	}
	return values, nil
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }
