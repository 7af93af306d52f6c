package pipes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sluice/pipes/internal/shell"

	"golang.org/x/sys/unix"
)

// Exit statuses that have a fixed meaning in shells.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
	statusSignalBase    = 128 // Plus the number of the signal that killed the process.
)

// exitFailure returns why a command with this status failed, or "" if it succeeded.
func (c Command) exitFailure(status syscall.WaitStatus, isPredicate bool) string {
	switch {
	case status.Signaled() && (c.AnyExitOK || slices.Contains(c.OKExitCodes, statusSignalBase+int(status.Signal()))):
		return ""
	case status.Signaled():
		return describeSignal(status.Signal())
	case c.accepts(status.ExitStatus()), isPredicate && status.ExitStatus() == 1:
		return ""
	}
	return describeStatus(status.ExitStatus())
}

// scriptFailure describes the failure that an instrumented script reported.
func (c Command) scriptFailure(reported *shell.Failure) *Error {
	if reported.Unset != "" {
		return &Error{Reason: "$" + reported.Unset + " is not set", Unset: reported.Unset}
	}
	failure := &Error{Reason: describeStatus(reported.Status), Midway: reported.Midway}
	if reported.Statement != c.String() {
		failure.Reason += ", in " + abbreviate(reported.Statement)
	}
	return failure
}

func (c Command) accepts(status int) bool {
	neverStarted := len(c.Argv) == 0 && (status == statusNotExecutable || status == statusNotFound)
	return slices.Contains(c.OKExitCodes, status) || status == 0 && len(c.OKExitCodes) == 0 || c.AnyExitOK && !neverStarted
}

func describeStatus(status int) string {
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

// abbreviate puts the start of a statement's text on one line.
func abbreviate(text string) string {
	const most = 40
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return "`" + string(runes[:most]) + "...`"
	}
	return "`" + string(runes) + "`"
}
