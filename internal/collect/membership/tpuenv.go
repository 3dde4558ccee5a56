package membership

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// tpuEnv is the attribute tpu-env. The Cloud TPU API and Compute Engine write
// different keys for the same things, so lookups name all of them.
type tpuEnv map[string]string

// parseTPUEnv reads lines of KEY: 'value'. It looks like YAML, but one odd line
// among the many that are not used must not lose the rest.
func parseTPUEnv(text string) tpuEnv {
	env := tpuEnv{}
	lines := strings.FieldsFunc(strings.TrimPrefix(text, "\ufeff"), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines {
		if key, value, ok := strings.Cut(line, ":"); ok {
			env[strings.ToUpper(strings.TrimSpace(key))] = plainValue(value)
		}
	}
	return env
}

// plainValue takes away quotes, and a comment.
func plainValue(text string) string {
	text = strings.TrimSpace(text)
	if strings.IndexAny(text, `'"`) == 0 {
		text, _, _ = strings.Cut(text[1:], text[:1])
	} else {
		text, _, _ = strings.Cut(" "+text, " #")
	}
	return strings.TrimSpace(text)
}

// first returns the first of the keys that has a value.
func (e tpuEnv) first(keys ...string) (key, value string) {
	for _, key := range keys {
		if e[key] != "" {
			return key, e[key]
		}
	}
	return "", ""
}

func (e tpuEnv) text(keys ...string) string {
	_, value := e.first(keys...)
	return value
}

func isTrue(text string) bool { return strings.EqualFold(text, "true") }

// shape gives the zero vector if none of the keys is set.
func (e tpuEnv) shape(keys ...string) (grid.Vector, error) {
	key, value := e.first(keys...)
	if value == "" {
		return grid.Vector{}, nil
	}
	shape, err := grid.ParseShape(value)
	if err != nil {
		return grid.Vector{}, fmt.Errorf("metadata's %s: %w", key, err)
	}
	return shape, nil
}

// booleans reads up to three booleans, separated by commas.
func (e tpuEnv) booleans(keys ...string) (on [3]bool, set bool, err error) {
	key, value := e.first(keys...)
	if value == "" {
		return on, false, nil
	}
	for i, part := range strings.Split(value, ",") {
		b, err := strconv.ParseBool(strings.TrimSpace(part))
		if err != nil || i >= len(on) {
			return [3]bool{}, false, fmt.Errorf("tpu-env %s: %q is not true or false, once or for each axis",
				key, value)
		}
		on[i] = b
	}
	return on, true, nil
}
