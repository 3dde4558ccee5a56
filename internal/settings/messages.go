package settings

import (
	"fmt"
	"strconv"
	"strings"
)

// Origins says where each setting that is not from the command line was given. Its
// keys are the names that errors use: "--lost-after", "routes[0]" or "routes[0].kinds".
type Origins map[string]string

// Locate replaces the setting's name at the start of an error with its variable, or
// its file, line and key. So a check need not know where a value came from.
func (o Origins) Locate(err error) error {
	if err == nil {
		return nil
	}
	name, cause, _ := strings.Cut(err.Error(), ": ")
	if origin, ok := o[name]; ok {
		return Invalid{Err: fmt.Errorf("%s: %s", origin, cause)}
	}
	return err
}

// Quote quotes a wrong key or value for an error, unless it could be a URL or a
// token that landed in the wrong place.
func Quote(text string) string {
	if len(text) > 28 || strings.ContainsAny(text, ":/@=") {
		return "(not shown, in case it is a secret)"
	}
	return strconv.Quote(text)
}

// Suggest says what to write in place of a wrong word.
func Suggest(word string, known []string) string {
	if meant := closest(word, known); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "want one of " + strings.Join(known, ", ")
}

// closest returns the known word that a slip or two would turn into word, if any.
func closest(word string, known []string) string {
	best, least := "", min(len(word)/3, 2)+1
	for _, candidate := range known {
		if d := slips(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// slips counts the letters to add, drop, change or swap to make b of a.
func slips(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
