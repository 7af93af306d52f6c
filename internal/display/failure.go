package display

import (
	"io"
	"strings"

	"sluice/internal/fault"
)

// Failure writes what went wrong, and below it each detail that is known. Like all of this
// package it ignores write errors, for there is nowhere left to report them.
func Failure(w io.Writer, failure *fault.Error) {
	headline, rest, _ := strings.Cut(failure.Message, "\n")
	_, _ = io.WriteString(w, "sluice: "+Harmless(headline)+"\n"+
		labelled("", rest)+
		labelled("command", failure.Command)+
		labelled("input", failure.Input)+
		labelled("stderr", failure.Stderr)+
		labelled("next", failure.Next))
}
