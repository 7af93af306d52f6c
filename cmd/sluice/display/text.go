// Package display formats jobs, executors and schedules for a terminal: progress, summaries, tables and failures.
// It escapes all text that came from a user or a command. Errors from writing progress and failures are ignored,
// since there is nowhere to report them.
package display

import (
	"fmt"
	"strings"

	"sluice/internal/frontend/terminal"
)

// labelWidth is the column at which the text beside a label starts.
const labelWidth = 11

// Field formats text as an indented block, with the label beside its first line. Empty text gives "".
func Field(label, text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.Trim(text, "\r\n")) {
		row := fmt.Sprintf("  %-*s%s", labelWidth-2, label, terminal.Escape(strings.TrimRight(line, "\r\n")))
		out.WriteString(strings.TrimRight(row, " ") + "\n")
		label = ""
	}
	return out.String()
}
