// Package fault defines the Error that carries a failure from where it happens, across processes, to the user's terminal.
// Its Class decides whether the task is retried, and the exit code. Make one with New, or from any error with From.
package fault

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// A Class says how a failure is handled.
type Class string

// The classes of failure.
const (
	Failed      Class = "failed"      // Counts against the task's attempts.
	Final       Class = "final"       // Would fail again: a limit, or corrupt or changed input.
	DiskFull    Class = "disk_full"   // The executor's fault, not the task's.
	LostInput   Class = "lost_input"  // A map's output was damaged: that map is at fault, not the reduce.
	Refused     Class = "refused"     // Nothing ran: a bad job, missing input or an existing output.
	Unreachable Class = "unreachable" // The cluster is out of reach or refused the token.
	Locked      Class = "locked"      // Another run is writing the same output.
	Killed      Class = "killed"
)

// An Error is a failure, with the details that a user needs to fix it. Only Class and Message are required.
type Error struct {
	Class   Class  `json:"class"`
	Message string `json:"message"`
	// Command is the failed command and how it ended.
	Command string `json:"command,omitempty"`
	// Reason is only how the command ended, such as "exit status 7".
	Reason string `json:"reason,omitempty"`
	// Cause explains, in plain words, a failure that is the host's fault.
	Cause string `json:"cause,omitempty"`
	// Input is what the command was reading.
	Input string `json:"input,omitempty"`
	// Stderr is the end of the command's log.
	Stderr string `json:"stderr,omitempty"`
	// Next suggests what to try.
	Next string `json:"next,omitempty"`
	// Resume is the command line that resumes the failed job.
	Resume string `json:"resume,omitempty"`
	// InputChanged is set if the only cause is that an input file was replaced or edited during the run.
	InputChanged bool `json:"input_changed,omitempty"`
	// InJobFile is set on a refusal of something that the job file asks for, which every other run of it would meet too.
	InJobFile bool `json:"in_job_file,omitempty"`

	cause error
}

// New makes an Error with a message formatted as by fmt.Errorf.
func New(class Class, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Class: class, Message: err.Error(), cause: err}
}

// WithNext sets the advice on what to do next, and returns e.
func (e *Error) WithNext(next string) *Error {
	e.Next = next
	return e
}

func (e *Error) Error() string { return e.Message }

// Summary is the message, with how the command ended if a command failed.
func (e *Error) Summary() string {
	if e.Reason == "" {
		return e.Message
	}
	return e.Message + ": " + e.Reason
}

func (e *Error) Unwrap() error { return e.cause }

// From converts a non-nil error. If err wraps an Error, the result has its class and details, and err's whole message.
func From(err error) *Error {
	described := Error{Class: Failed}
	if inner, ok := errors.AsType[*Error](err); ok {
		described = *inner
	} else if errors.Is(err, context.Canceled) {
		described.Class = Killed
	} else if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		described.Class = DiskFull
	}
	described.Message, described.cause = err.Error(), err
	return &described
}

// OtherVersion returns the error for a stored format whose version this program cannot read.
func OtherVersion(class Class, what string, found, known int) *Error {
	return New(class, "%s has version %d, and this Sluice reads version %d", what, found, known).
		WithNext("use the release of Sluice that wrote it, or a later one")
}
