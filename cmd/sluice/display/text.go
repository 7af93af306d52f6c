// Package display renders a job for people: its progress, its summary and its failure. Whatever
// came from a user or a command passes through terminal.Escape on its way to the terminal.
package display

import (
	"fmt"
	"strings"

	"sluice/internal/frontend/terminal"
)

// labelWidth is the column at which the text beside a label starts.
const labelWidth = 11

// labelled gives text's lines, the first beside the label and the rest below it.
func Field(label, text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.Trim(text, "\r\n")) {
		row := fmt.Sprintf("  %-*s%s", labelWidth-2, label, terminal.Escape(strings.TrimRight(line, "\r\n")))
		out.WriteString(strings.TrimRight(row, " ") + "\n")
		label = ""
	}
	return out.String()
}
