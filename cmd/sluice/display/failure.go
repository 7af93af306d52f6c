package display

import (
	"io"
	"slices"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
)

// Failure writes what went wrong, and below it each detail that is known. Like all of this
// package it ignores write errors, for there is nowhere left to report them.
func Failure(w io.Writer, failure *fault.Error) {
	headline, rest, _ := strings.Cut(failure.Message, "\n")
	_, _ = io.WriteString(w, "sluice: "+terminal.Escape(headline)+"\n"+
		Field("", rest)+
		Field("command", abridged(failure.Command))+
		Field("cause", failure.Cause)+
		Field("input", failure.Input)+
		Field("stderr", failure.Stderr)+
		Field("next", failure.Next)+
		Field("resume", failure.Resume))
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
