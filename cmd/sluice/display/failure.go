package display

import (
	"io"
	"slices"
	"strings"

	"sluice/internal/fault"
)

// Failure writes what went wrong, and below it each detail that is known. Like all of this
// package it ignores write errors, for there is nowhere left to report them.
func Failure(w io.Writer, failure *fault.Error) {
	headline, rest, _ := strings.Cut(failure.Message, "\n")
	_, _ = io.WriteString(w, "sluice: "+Harmless(headline)+"\n"+
		labelled("", rest)+
		labelled("command", abridged(failure.Command))+
		labelled("cause", failure.Cause)+
		labelled("input", failure.Input)+
		labelled("stderr", failure.Stderr)+
		labelled("next", failure.Next)+
		labelled("resume", failure.Resume))
}

// abridged cuts the middle out of a long script. Its start tells which command it is, and the end
// of the text how it ended.
func abridged(command string) string {
	const keptLines, keptRunes = 3, 200
	if lines := strings.Split(command, "\n"); len(lines) > 2*keptLines+1 {
		command = strings.Join(slices.Replace(lines, keptLines, len(lines)-keptLines, "..."), "\n")
	}
	if runes := []rune(command); len(runes) > 3*keptRunes {
		command = string(runes[:keptRunes]) + " ... " + string(runes[len(runes)-keptRunes:])
	}
	return command
}
