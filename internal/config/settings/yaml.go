package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 1 << 20
	// maxExpandedSize limits a file's size with its aliases written out. Each key and value
	// counts as nodeSize plus its text.
	maxExpandedSize = 16 << 20
	nodeSize        = 128
)

// readText reads a small file as UTF-8, without the byte order mark and the UTF-16
// that Windows tools write.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, &os.PathError{Op: "read", Path: path, Err: errors.New("larger than 1 MiB")}
	}
	data, _, err = transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return data, err
}

// readYAML returns the file's one document, or nil if it holds none.
func readYAML(path string) (*yaml.Node, error) {
	data, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	documents, err := parseYAML(data)
	if err != nil {
		line := lineOfError(data, err)
		return nil, fmt.Errorf("%s:%d: not valid YAML: %s%s", path, line, causeOf(err), invisibleCause(data, line))
	}
	switch {
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, fmt.Errorf("%s:%d: a second YAML document; put all settings in one", path, documents[1].Line)
	case remainingBudget(documents[0], maxExpandedSize) < 0:
		return nil, fmt.Errorf("%s: too many values once its aliases are written out; the limit is about 100,000", path)
	}
	return documents[0].Content[0], nil
}

// parseYAML returns the documents that are not empty.
func parseYAML(data []byte) (documents []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		document := new(yaml.Node)
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		if !isNull(document.Content[0]) {
			documents = append(documents, document)
		}
	}
}

// lineOfError finds the first line by which the text fails with this error.
// The parser itself often names no line, or the one on which the enclosing block began.
func lineOfError(data []byte, err error) int {
	lines := slices.Collect(bytes.Lines(data))
	return 1 + sort.Search(len(lines), func(last int) bool {
		_, partErr := parseYAML(bytes.Join(lines[:last+1], nil))
		return partErr != nil && partErr.Error() == err.Error()
	})
}

// invisibleCause names a character that looks like a space and is none, if the failing line or the one before has one.
func invisibleCause(data []byte, failing int) string {
	for i, line := range slices.Collect(bytes.Lines(data)) {
		switch number := i + 1; {
		case number != failing && number != failing-1:
		case bytes.ContainsRune(line, '\u00a0'):
			return fmt.Sprintf("; line %d has a no-break space, so type it again with plain spaces", number)
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return fmt.Sprintf("; line %d is indented with a tab, and YAML needs spaces", number)
		}
	}
	return ""
}

// omitted matches the parser's prefix, and the name of an unknown anchor, which may be a secret that starts with a
// star.
var omitted = regexp.MustCompile(`^yaml: (line \d+: )?|'.*' referenced$`)

func causeOf(err error) string { return strings.TrimSpace(omitted.ReplaceAllString(err.Error(), "")) }

// remainingBudget subtracts the size of a node, with its aliases written out, from a budget.
// It stops below zero, so it also ends for an alias within its own anchor.
func remainingBudget(node *yaml.Node, budget int) int {
	node = resolved(node)
	budget -= nodeSize + len(node.Value)
	for i := 0; i < len(node.Content) && budget >= 0; i++ {
		budget = remainingBudget(node.Content[i], budget)
	}
	return budget
}

// scalars returns the text of a value, or of each item if a list is allowed. It refuses
// the forms that are valid YAML and would silently give a value that the writer did not mean.
func scalars(node *yaml.Node, list bool) ([]string, error) {
	node = resolved(node)
	switch {
	case isNull(node):
		return nil, nil
	case !strings.HasPrefix(node.Tag, "!!"):
		// Dropping the tag of "!secret name" would make the name the secret.
		return nil, errors.New("YAML takes a leading ! for a tag, and there are none here; put the value in quotes")
	case node.Kind == yaml.ScalarNode && strings.IndexAny(node.Value, "“”„‘’") == 0:
		return nil, errors.New("the quotes are typographic; use plain ones")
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

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }
