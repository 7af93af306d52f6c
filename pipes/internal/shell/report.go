package shell

import (
	"bufio"
	"io"
	"strconv"
	"strings"
)

// A Report is what an instrumented script wrote on its report descriptor. prelude.bash writes these lines:
//
//	failed ID STATUS   the statement with that ID failed
//	broken ID STATUS   the pipeline stage with that ID lost its reader
//	unset NAME         the script expanded a variable that is not set
type Report struct {
	// Failure is the first failure, or nil. Later ones are only its consequences.
	Failure *Failure
	// BrokenPipe is set if a pipeline stage that may have been reading the script's input lost its reader.
	BrokenPipe bool
}

// A Failure is either an Unset variable, or a Statement that ended with a Status.
type Failure struct {
	Unset, Statement string
	Status           int
	// Midway is set if plain bash would have continued after the statement.
	Midway bool
}

// ReadReport reads lines to the end, so that the script never blocks. It calls failed at the first failure.
func (s Script) ReadReport(lines io.Reader, failed func()) (report Report) {
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		if report.Failure != nil {
			continue
		}
		words := append(strings.Fields(scanner.Text()), "", "", "")
		id, err := strconv.Atoi(words[1])
		status, _ := strconv.Atoi(words[2])
		switch {
		case words[0] == "unset":
			report.Failure = &Failure{Unset: words[1]}
		case err != nil || id < 0 || id >= len(s.checks):
		case words[0] == "broken":
			report.BrokenPipe = report.BrokenPipe || s.checks[id].readsStdin
		case words[0] == "failed":
			report.Failure = &Failure{Statement: s.checks[id].text, Status: status, Midway: s.checks[id].midway}
		}
		if report.Failure != nil {
			failed()
		}
	}
	return report
}
