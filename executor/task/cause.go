package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sluice/internal/data/aggregate"
	"sluice/internal/fault"
	"sluice/internal/protocol"
	"sluice/pipes"
)

// A commandError is a failure of one of the user's commands itself.
type commandError struct {
	role  string
	ended *pipes.Error
	// leftInput is set if the command exited with 0 too soon.
	leftInput bool
}

func (e *commandError) Error() string { return "the " + e.role + " failed" }

// mayLieInALine reports whether it is worth searching the input for a line that causes the failure.
// Whether a command leaves input unread depends on how much there is, and not on any one line.
func (e *commandError) mayLieInALine() bool { return e != nil && !e.leftInput && e.ended.Unset == "" }

// A cause is a fault of the host, not of the input, that a command's last words point to.
type cause struct {
	// missing is a program or module, in words, and name is what it is called.
	missing, name string
	diskFull      bool
	// runByBash is a script in another language that lacks its #! line.
	runByBash string
}

// absences match what interpreters and shells say of something that is not installed. They are
// compiled only once a command has failed.
var absences = []struct{ what, pattern string }{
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
	// missingProgram is a guess unless the status is the shell's for that.
	missingProgram = regexp.MustCompile(`(?m)^bash: .*?([^:\s]+): No such file or directory$`)
	noSpace        = regexp.MustCompile(`No space left on device|Disk quota exceeded`)
)

func (e *commandError) cause() cause {
	words := e.ended.Stderr + "\n" + e.ended.Reason
	if noSpace.MatchString(words) {
		return cause{diskFull: true}
	}
	if match := regexp.MustCompile(`(?m)^(\S+\.(?:py|pl|rb|js|R|php|lua|awk)): line \d+: (?:syntax error|.*command not found)`).FindStringSubmatch(words); match != nil {
		return cause{runByBash: match[1]}
	}
	notFound := strings.Contains(e.ended.Reason, "command not found")
	for _, absence := range absences {
		if match := regexp.MustCompile(absence.pattern).FindStringSubmatch(words); match != nil && (notFound || absence.what != "the program") {
			return cause{missing: absence.what + " " + match[1], name: match[1]}
		}
	}
	if match := missingProgram.FindStringSubmatch(words); match != nil && notFound {
		return cause{missing: "the program " + match[1]}
	}
	return cause{}
}

// RanOutOfDisk reports whether an attempt's error is that a disk was full, for Sluice or for a command.
func RanOutOfDisk(err error) bool {
	failed, ofCommand := errors.AsType[*commandError](err)
	return fault.From(err).Class == fault.DiskFull || ofCommand && failed.cause().diskFull
}

// explain adds to an attempt's error its cause in plain words, and what to do next.
func (r *runningAttempt) explain(err error) error {
	told := fault.From(err)
	host, _ := os.Hostname() // It only adorns a message.
	host = cmp.Or(r.Executor, host)
	failed, ofCommand := errors.AsType[*commandError](err)
	if ofCommand {
		cause := failed.cause()
		switch program, _ := strings.CutPrefix(cause.missing, "the program "); {
		case cause.diskFull:
			told.Cause = fmt.Sprintf("a disk is full on %s; the %s's working folder is under %s", host, failed.role, r.runner.diskOf(r.dir))
		case r.isShipped(program):
			told.Cause, told.Next = "the working folder is not on PATH", "write ./"+program
		case cause.runByBash != "":
			told.Cause = fmt.Sprintf("bash ran %s, since its first line is no #! line", cause.runByBash)
			told.Next = "start it with one, such as #!/usr/bin/env python3, or name its interpreter in the command"
		case r.unshippedModule(cause.name) != "" && cause.missing != "the program "+cause.name:
			told.Cause, told.Next = cause.missing+" is in the job's folder, but was not shipped", adviceToShip(r.unshippedModule(cause.name))
		case cause.missing != "":
			told.Cause = fmt.Sprintf("%s is missing on %s", cause.missing, host)
			if told.Next = "install it there"; failed.role != "setup" {
				told.Next += " (by hand, in setup, or through files)"
			}
		case strings.Contains(failed.ended.Stderr, "Invalid collation character"):
			told.Cause, told.Next = "under C.UTF-8, a range such as [à-ÿ] cannot be used in a pattern", `use grep -P, list the letters, or set env = { LANG = "C" }`
		case wasForbidden(failed.ended) && !r.dir.allowsPrograms():
			told.Cause = fmt.Sprintf("the disk that holds %s on %s is mounted noexec, so shipped programs cannot run there", r.runner.diskOf(r.dir), host)
			told.Next = "put working files on another disk with --scratch (an executor's --data)"
		default:
			told.Cause = describeSender(failed.ended, host)
			if failed.ended.Midway && told.Cause == "" {
				told.Next = joinAdvice(told.Next, "follow that part of the command with || true if it may fail")
			}
		}
	} else if told.Class == fault.DiskFull {
		told.Cause = "a disk is full on " + host
		told.Next = cmp.Or(told.Next, "free some space, or put working files on another disk with --scratch (an executor's --data)")
	}
	if _, notNumber := errors.AsType[*aggregate.BadLineError](err); notNumber && r.Kind == protocol.Map && r.skipLimit() == 0 {
		told.Next = "set skip_bad_lines"
	}
	// Python names a script by its whole path, in a folder that is about to go.
	told.Stderr = strings.NewReplacer(r.dir.work()+"/", "", r.dir.probe().work()+"/", "").Replace(told.Stderr)
	if r.stage.Bisect && r.Executor != "" && (told.Command != "" || told.Input != "") {
		told.Next = protocol.ReplayAdvice(r.Job, r.Plan, r.Stage, r.TaskName(), told.Next)
	}
	r.secrets.hideIn(told)
	return told
}

// wasForbidden reports whether a program or a library may have been denied the right to run.
func wasForbidden(ended *pipes.Error) bool {
	words := strings.ToLower(ended.Stderr + ended.Reason)
	return strings.Contains(words, "permission denied") || strings.Contains(words, "failed to map segment")
}

func (r *runningAttempt) isShipped(name string) bool {
	info, err := os.Stat(filepath.Join(r.dir.work(), name))
	return err == nil && info.Mode().IsRegular() && !strings.Contains(name, "/")
}

// describeSender says who sent a signal of the kind that only others send. The engine's own kills,
// for a limit or a timeout, have reasons that say so.
func describeSender(ended *pipes.Error, host string) string {
	switch {
	case strings.Contains(ended.Reason, "killed by SIGKILL"):
		return fmt.Sprintf("Sluice did not send the signal: it came from the kernel on %s, for lack of memory, or from a kill command", host)
	case strings.Contains(ended.Reason, "killed by SIGTERM"):
		return fmt.Sprintf("Sluice did not send the signal: it came from a kill command or another program on %s", host)
	}
	return ""
}

// diskOf is the one of the Host's folders that holds an attempt's.
func (h *Runner) diskOf(f attemptDir) string {
	for _, dir := range h.options.Dirs {
		if strings.HasPrefix(string(f), workRoot(dir)) {
			return dir
		}
	}
	return string(f)
}
