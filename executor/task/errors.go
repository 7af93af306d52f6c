package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/executor/process"
	"sluice/internal/data/aggregate"
	"sluice/internal/fault"
	"sluice/internal/protocol"
	"sluice/pipes"
)

// RanOutOfDisk reports whether an attempt failed because Sluice or a command found a disk full.
func RanOutOfDisk(err error) bool {
	failed, ofCommand := errors.AsType[*process.Error](err)
	return fault.From(err).Class == fault.DiskFull || ofCommand && failed.Diagnose().DiskFull
}

// explain adds to an attempt's error its cause in plain words, and what to do next.
func (r *runningAttempt) explain(err error) error {
	report := fault.From(err)
	host := r.hostName()
	failed, ofCommand := errors.AsType[*process.Error](err)
	if ofCommand {
		cause := failed.Diagnose()
		switch program, _ := strings.CutPrefix(cause.Missing, "the program "); {
		case cause.DiskFull:
			report.Cause = fmt.Sprintf("a disk is full on %s; the %s's working folder is under %s", host, failed.Role, r.runner.diskOf(r.dir))
		case r.isShipped(program):
			report.Cause, report.Next = "the working folder is not on PATH", "write ./"+program
		case cause.RunByBash != "":
			report.Cause = fmt.Sprintf("bash ran %s, since its first line is no #! line", cause.RunByBash)
			report.Next = "start it with one, such as #!/usr/bin/env python3, or name its interpreter in the command"
		case r.unshippedModule(cause.Name) != "" && cause.Missing != "the program "+cause.Name:
			report.Cause, report.Next = cause.Missing+" is in the job's folder, but was not shipped", adviceToShip(r.unshippedModule(cause.Name))
		case cause.Missing != "":
			report.Cause = fmt.Sprintf("%s is missing on %s", cause.Missing, host)
			report.Next = "install it there"
			if failed.Role != "setup" {
				report.Next += " (by hand, in setup, or through files)"
			}
		case strings.Contains(failed.Exit.Stderr, "Invalid collation character"):
			report.Cause, report.Next = "under C.UTF-8, a range such as [à-ÿ] cannot be used in a pattern", `use grep -P, list the letters, or set env = { LANG = "C" }`
		case wasForbidden(failed.Exit) && !r.dir.allowsPrograms():
			report.Cause = fmt.Sprintf("the disk that holds %s on %s is mounted noexec, so shipped programs cannot run there", r.runner.diskOf(r.dir), host)
			report.Next = "put working files on another disk with --scratch (an executor's --data)"
		default:
			report.Cause = describeSender(failed.Exit, host)
			if failed.Exit.Midway && report.Cause == "" {
				report.Next = joinAdvice(report.Next, "follow that part of the command with || true if it may fail")
			}
		}
	} else if report.Class == fault.DiskFull {
		report.Cause = "a disk is full on " + host
		report.Next = cmp.Or(report.Next, "free some space, or put working files on another disk with --scratch (an executor's --data)")
	}
	if _, notNumber := errors.AsType[*aggregate.BadLineError](err); notNumber && r.Kind == protocol.Map && r.skipLimit() == 0 {
		report.Next = "set skip_bad_lines"
	}
	// Python's tracebacks give the full path of a script, in a folder that is about to be deleted.
	report.Stderr = strings.NewReplacer(r.dir.work()+"/", "", r.dir.probe().work()+"/", "").Replace(report.Stderr)
	if r.stage.Bisect && r.Executor != "" && (report.Command != "" || report.Input != "") {
		report.Next = protocol.ReplayAdvice(r.Job, r.Plan, r.Stage, r.TaskName(), report.Next)
	}
	r.secrets.MaskError(report)
	return report
}

// wasForbidden reports whether a program or library may have been denied permission to execute.
func wasForbidden(ended *pipes.Error) bool {
	words := strings.ToLower(ended.Stderr + ended.Reason)
	return strings.Contains(words, "permission denied") || strings.Contains(words, "failed to map segment")
}

func (r *runningAttempt) isShipped(name string) bool {
	info, err := os.Stat(filepath.Join(r.dir.work(), name))
	return err == nil && info.Mode().IsRegular() && !strings.Contains(name, "/")
}

// describeSender explains a SIGKILL or SIGTERM that came from outside Sluice. When the engine kills a command
// for a limit or a timeout, the Reason says that instead.
func describeSender(ended *pipes.Error, host string) string {
	switch {
	case strings.Contains(ended.Reason, "killed by SIGKILL"):
		return fmt.Sprintf("Sluice did not send the signal: it came from the kernel on %s, for lack of memory, or from a kill command", host)
	case strings.Contains(ended.Reason, "killed by SIGTERM"):
		return fmt.Sprintf("Sluice did not send the signal: it came from a kill command or another program on %s", host)
	}
	return ""
}

func (r *runningAttempt) hostName() string {
	host, _ := os.Hostname() // Ignore the error: the name is only used in messages.
	return cmp.Or(r.Executor, host)
}

func adviceToShip(name string) string {
	return `add files = ["` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"]`
}

// unshippedModule returns the unshipped file or folder of the job that provides a module, or "".
func (r *runningAttempt) unshippedModule(module string) string {
	name := strings.NewReplacer(".", "/", "::", "/").Replace(module)
	top, _, _ := strings.Cut(name, "/")
	for _, candidate := range []string{top, name, name + ".py", name + ".pm", name + ".rb", name + ".js"} {
		if _, found := slices.BinarySearch(r.Plan.Unshipped, candidate); found {
			return candidate
		}
	}
	return ""
}
