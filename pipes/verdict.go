package pipes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The statuses to which shells give a meaning.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
	statusSignalBase    = 128 // Plus the number of the signal that killed the process.
	statusBrokenPipe    = statusSignalBase + int(syscall.SIGPIPE)
)

// An ending is all that is known of how a command ended.
type ending struct {
	status syscall.WaitStatus
	script script
	// report is what the script wrote to the report descriptor.
	report string
	clues  clues
}

// judge returns why the command failed, or "" if it succeeded.
func (c Command) judge(e ending) string {
	if e.status.Signaled() {
		if c.AnyExitOK || slices.Contains(c.OKExitCodes, statusSignalBase+int(e.status.Signal())) {
			return ""
		}
		return describeSignal(e.status.Signal())
	}
	status, culprit := e.status.ExitStatus(), ""
	if statuses := e.stageStatuses(); statuses != nil && !c.Strict {
		failed := e.lastFailure(statuses, c.OKExitCodes)
		if failed < 0 {
			return ""
		}
		if status = statuses[failed]; len(statuses) > 1 {
			culprit = ", in " + abbreviate(e.script.stages[failed].text)
		}
	}
	if c.accepts(status) {
		return ""
	}
	return c.describeStatus(status) + culprit
}

func (c Command) accepts(status int) bool {
	neverStarted := len(c.Argv) == 0 && (status == statusNotExecutable || status == statusNotFound)
	return slices.Contains(c.OKExitCodes, status) || status == 0 && len(c.OKExitCodes) == 0 || c.AnyExitOK && !neverStarted
}

// stageStatuses returns the status of each stage, or nil unless a failure of the last pipeline
// is what gave the command its status.
func (e ending) stageStatuses() []int {
	status := e.status.ExitStatus()
	statuses := []int{status}
	if e.script.reports {
		// Under set -E the stages inherit the trap, and report before the shell does.
		report := strings.TrimSpace(e.report)
		statuses = nil
		for field := range strings.FieldsSeq(report[strings.LastIndexByte(report, '\n')+1:]) {
			n, _ := strconv.Atoi(field)
			statuses = append(statuses, n)
		}
	}
	pipefail := 0
	for _, n := range statuses {
		if n != 0 {
			pipefail = n
		}
	}
	if status == 0 || status != pipefail || len(statuses) != len(e.script.stages) {
		return nil
	}
	return statuses
}

// lastFailure returns the index of the last stage that really failed, or -1. A stage with an
// accepted status must not hide the crash of one before it.
func (e ending) lastFailure(statuses, accepted []int) int {
	beforeHead, complaints := false, e.clues.brokenPipes
	for i, stage := range slices.Backward(e.script.stages) {
		switch status := statuses[i]; {
		case status == 0, slices.Contains(accepted, status):
		case status == 1 && stage.isGrep() && !e.clues.shellError: // A failed redirection gives 1 too.
		case beforeHead && status == statusBrokenPipe:
		case beforeHead && status < statusNotExecutable && complaints > 0 && !e.clues.exception:
			complaints-- // It ignores SIGPIPE, as Python does, and said that its write failed.
		default:
			return i
		}
		beforeHead = beforeHead || stage.isHead()
	}
	return -1
}

func (c Command) describeStatus(status int) string {
	plain := "exit status " + strconv.Itoa(status)
	signal := syscall.Signal(status - statusSignalBase)
	switch {
	case status == 0:
		return plain + ", which is not among the accepted ones"
	case status == statusNotExecutable:
		return plain + " (command cannot be executed)"
	case status == statusNotFound:
		return plain + " (command not found)"
	case status > statusSignalBase && unix.SignalName(signal) != "":
		return plain + ": " + describeSignal(signal)
	}
	return plain
}

func describeSignal(signal syscall.Signal) string {
	name := unix.SignalName(signal)
	switch {
	case name == "":
		return fmt.Sprintf("killed by signal %d", signal)
	case signal == syscall.SIGKILL:
		return "killed by SIGKILL (often for lack of memory)"
	}
	return fmt.Sprintf("killed by %s (%s)", name, signal)
}

// abbreviate puts the start of a stage's text on one line.
func abbreviate(text string) string {
	const most = 40
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return "`" + string(runes[:most]) + "...`"
	}
	return "`" + string(runes) + "`"
}
