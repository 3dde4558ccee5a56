// Package plaintext makes text from hosts safe to carry and to show.
package plaintext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean spells out whatever could act on a terminal or hide from a reader
// (escape codes, line breaks, direction marks, invalid UTF-8) as Go escapes.
// Cleaning clean text changes nothing.
func Clean(text string) string {
	if PrintableASCII(text) ||
		!strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// PrintableASCII is a fast check that text needs no cleaning. Nearly all text passes it.
func PrintableASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// Clip cleans text and shortens it to at most limit bytes, marking the cut.
func Clip(text string, limit int) string {
	const mark = "..."
	text = Clean(text)
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
