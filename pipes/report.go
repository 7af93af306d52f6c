package pipes

import (
	"bufio"
	"io"
	"strconv"
	"strings"
)

// A report is what an instrumented script has said of itself, in lines that prelude.bash writes:
//
//	failed ID STATUS   the check with that ID found a failure
//	cut ID STATUS      the stage with that ID was cut off by the next
//	unset NAME         the script expanded a variable that is not set
type report struct {
	// failure is the first. Those after it only follow from it.
	failure *Error
	// cutOff is set if a stage that may have been reading the command's input was cut off.
	cutOff bool
}

// readReport reads to the end, so that the script never waits for it. It calls failed at the first failure.
func (r *run) readReport(lines io.Reader, failed func()) (told report) {
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		if told.failure != nil {
			continue
		}
		words := append(strings.Fields(scanner.Text()), "", "", "")
		id, err := strconv.Atoi(words[1])
		status, _ := strconv.Atoi(words[2])
		switch {
		case words[0] == "unset":
			told.failure = &Error{Reason: "$" + words[1] + " is not set", Unset: words[1]}
		case err != nil || id < 0 || id >= len(r.script.checks):
		case words[0] == "cut":
			told.cutOff = told.cutOff || r.script.checks[id].feedsStdin
		case words[0] == "failed":
			told.failure = r.command.failureOf(r.script.checks[id], status)
		}
		if told.failure != nil {
			failed()
		}
	}
	return told
}
