package format

import (
	"bytes"
	"slices"
	"strings"

	"sluice/internal/plan"
)

// HeaderNames guesses the column names of a table from its first lines, for a user to choose from. It takes the header to be
// the first row that is wider than the titles above it.
func HeaderNames(text []byte, settings plan.Format) []string {
	h := HeaderSearch{text: text, isAll: true, delimiters: strings.Split(UsualDelimiters, "")}
	if settings.CSVDelimiter != "" {
		h.delimiters = []string{settings.CSVDelimiter}
	}
	offset := 0
	for line := range bytes.Lines(text) {
		h.lines, offset = append(h.lines, offset), offset+len(line)
	}
	best := &candidate{}
	for n := range min(len(h.lines), maxTitleLines+1) {
		if declared := SeparatorLine(text[h.lines[n]:]); declared != "" {
			h.delimiters = []string{declared}
			continue
		}
		c := h.readCandidate(NewSyntax(plan.Format{Kind: plan.CSVFormat, CSVDelimiter: ","}, false), n)
		isData := best.filled > 1 && !h.isBlank(n-1) && slices.ContainsFunc(c.names, func(name string) bool { return isNumeric([]byte(name)) })
		if c.filled > best.filled && !isData && h.isBelowTitles(c) {
			best = c
		}
	}
	return slices.DeleteFunc(best.names, func(name string) bool { return strings.TrimSpace(name) == "" })
}
