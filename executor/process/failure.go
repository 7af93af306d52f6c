package process

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sluice/internal/fault"
	"sluice/pipes"
)

// An Error is the failure of a user's command, as opposed to a failure of the engine.
type Error struct {
	// Role is "mapper", "combiner", "reducer" or "setup".
	Role string
	Exit *pipes.Error
	// leftInput is set if the command did not read all of its input.
	leftInput bool
}

func (e *Error) Error() string { return "the " + e.Role + " failed" }

// ErrorOf returns the Error in err if it is from the command with that role, and otherwise nil.
func ErrorOf(err error, role string) *Error {
	if failed, ok := errors.AsType[*Error](err); ok && failed.Role == role {
		return failed
	}
	return nil
}

// Describe turns a command's failure from Pool.Run into a report with the command, its input, its stderr and advice.
// If err is nil, or is an error of the engine and not of the command, it is returned unchanged.
func Describe(err error, role string, command pipes.Command, result pipes.Result, input func() string) error {
	if errors.Is(err, pipes.ErrUnenforceable) {
		failure := fault.New(fault.Final, "the %s was not started: %w", role, err)
		failure.Next = "run the job on a host that can, or without that setting"
		if command.Overlay != "" {
			failure.Next += `; format = "paths" needs the overlay to show a host's copies of the input at their original paths`
		}
		return failure
	}
	ended, ok := errors.AsType[*pipes.Error](err)
	if !ok {
		return err
	}
	failure := fault.New(fault.Failed, "%w", &Error{Role: role, Exit: ended, leftInput: result.LeftInput})
	failure.Command, failure.Input, failure.Stderr = fmt.Sprintf("%s: %s", command, ended.Reason), input(), ended.Stderr
	failure.Reason = ended.Reason
	switch name := ended.Unset; {
	case name != "" && strings.Trim(name, "0123456789") == "":
		failure.Class, failure.Next = fault.Final, fmt.Sprintf("the shell expands $%s within double quotes; if it is awk's, use single quotes", name)
	case name != "":
		failure.Class = fault.Final
		failure.Next = fmt.Sprintf(`commands do not inherit variables: set env = { %s = "…" } or pass_env = %[1]q, or write ${%[1]s:-} if it may be empty`, name)
	case result.LeftRunning:
		failure.Next = "have the command wait for that process or kill it, or start it with >/dev/null"
	default:
		failure.Next = adviceOnLimits(command, ended)
	}
	return failure
}

// sandboxRefusal matches what programs say when a sandbox has stopped them.
var sandboxRefusal = regexp.MustCompile(`(?i)read-only file system|permission denied|unreachable|resol(ve|ution)|connect`)

// adviceOnLimits returns advice if task_memory or the sandbox may have caused a failure, or else "".
func adviceOnLimits(command pipes.Command, ended *pipes.Error) string {
	switch {
	case ended.OverMemory:
		return "raise task_memory, or have the command hold less at once"
	case command.Sandbox == nil || !sandboxRefusal.MatchString(ended.Stderr):
		return ""
	case command.Sandbox.Network:
		return "sandbox is set, so setup may write only in its working folder and $TMPDIR"
	}
	return "sandbox is set, so commands have no network, and may write only in their working folder, $TMPDIR and $SLUICE_OUTPUT_DIR"
}

// MayBeCausedByInput reports whether it is worth searching the input for a line that causes the failure. No
// single line is the cause of unread input or of an unset variable. The receiver may be nil.
func (e *Error) MayBeCausedByInput() bool { return e != nil && !e.leftInput && e.Exit.Unset == "" }

// A Diagnosis is a problem with the machine, not the input, that a command's stderr points to. The zero value
// means that none was found.
type Diagnosis struct {
	// Missing describes something that is not installed, such as "the Python module yaml", and Name is its
	// bare name.
	Missing, Name string
	DiskFull      bool
	// RunByBash names a script in another language that bash ran because it has no #! line.
	RunByBash string
}

// missingPatterns match the messages of interpreters and shells about something that is not installed. They
// are compiled only once a command has failed.
var missingPatterns = []struct{ what, pattern string }{
	{"the Python module", `(?m)(?:^\w+Error|python[\d.]*): No module named '?([\w.]+)`},
	{"the Node.js module", `Error.*: Cannot find (?:module|package) '([^']+)'`},
	{"the Perl module", `Can't locate (\S+)\.pm in @INC`},
	{"the Ruby library", `cannot load such file -- (\S+)`},
	{"the R package", `there is no package called \W+([\w.]+)`},
	{"the library", `error while loading shared libraries: ([^:]+):`},
	{"the interpreter", `(?m)^\S*env: \W*?([\w./+-]+)\W*: No such file`},
	{"the interpreter", `: ([^:\s]+): bad interpreter`},
	{"the interpreter in the #! line of", `([^:\s]+): (?:cannot execute: required file not found|its interpreter is missing)`},
	{"the script", `can't open file '(?:[^']*/work/)?([^']+)': \[Errno 2\]`},
	{"the program", `(?m)([^:\s]+): (?:command )?not found$`},
}

var (
	// missingProgram is trusted only if the exit status also means "command not found".
	missingProgram = regexp.MustCompile(`(?m)^bash: .*?([^:\s]+): No such file or directory$`)
	// NoSpace matches the messages of a full disk.
	NoSpace = regexp.MustCompile(`No space left on device|Disk quota exceeded`)
)

// Diagnose looks in the command's stderr for a known problem with the machine.
func (e *Error) Diagnose() Diagnosis {
	text := e.Exit.Stderr + "\n" + e.Exit.Reason
	if NoSpace.MatchString(text) {
		return Diagnosis{DiskFull: true}
	}
	if match := regexp.MustCompile(`(?m)^(\S+\.(?:py|pl|rb|js|R|php|lua|awk)): line \d+: (?:syntax error|.*command not found)`).FindStringSubmatch(text); match != nil {
		return Diagnosis{RunByBash: match[1]}
	}
	notFound := strings.Contains(e.Exit.Reason, "command not found")
	for _, missing := range missingPatterns {
		if match := regexp.MustCompile(missing.pattern).FindStringSubmatch(text); match != nil && (notFound || missing.what != "the program") {
			return Diagnosis{Missing: missing.what + " " + match[1], Name: match[1]}
		}
	}
	if match := missingProgram.FindStringSubmatch(text); match != nil && notFound {
		return Diagnosis{Missing: "the program " + match[1]}
	}
	return Diagnosis{}
}
