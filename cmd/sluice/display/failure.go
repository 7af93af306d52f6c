package display

import (
	"io"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
)

// Failure writes an error's message, followed by each detail that is known.
func Failure(w io.Writer, failure *fault.Error) {
	headline, rest, _ := strings.Cut(failure.Message, "\n")
	_, _ = io.WriteString(w, "sluice: "+terminal.Escape(headline)+"\n"+Field("", rest)+failureDetails(failure))
}

func failureDetails(failure *fault.Error) string {
	return Field("command", elideMiddle(failure.Command)) + Field("cause", failure.Cause) + Field("input", failure.Input) +
		Field("stderr", failure.Stderr) + Field("next", failure.Next) + Field("resume", failure.Resume)
}

// elideMiddle shortens a long script to its first and last lines.
func elideMiddle(command string) string {
	const keptLines, keptRunes = 3, 200
	if lines := strings.Split(command, "\n"); len(lines) > 2*keptLines+1 {
		command = strings.Join(slices.Replace(lines, keptLines, len(lines)-keptLines, "..."), "\n")
	}
	if runes := []rune(command); len(runes) > 3*keptRunes {
		command = string(runes[:keptRunes]) + " ... " + string(runes[len(runes)-keptRunes:])
	}
	return command
}
