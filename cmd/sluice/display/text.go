// Package display renders a job for people: its progress, its summary and its failure. Whatever
// came from a user or a command passes through Harmless on its way to the terminal.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Harmless spells out what a terminal would obey instead of show: control characters other than
// the tab, marks that reorder text, and bytes that are not UTF-8.
func Harmless(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// labelWidth is the column at which the text beside a label starts.
const labelWidth = 11

// labelled gives text's lines, the first beside the label and the rest below it.
func labelled(label, text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.Trim(text, "\r\n")) {
		row := fmt.Sprintf("  %-*s%s", labelWidth-2, label, Harmless(strings.TrimRight(line, "\r\n")))
		out.WriteString(strings.TrimRight(row, " ") + "\n")
		label = ""
	}
	return out.String()
}
