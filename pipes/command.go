// Package pipes runs a user's command as a filter. It feeds stdin, drains stdout, parses the counters and status on
// stderr, and decides whether the command succeeded. None of the command's processes outlives it, even if the calling
// program is killed. The caller provides the working folder and the environment, and parses the output.
//
// Call [Run] for one command, or make a [Pool] to run many. Both re-execute the calling program's binary as a
// supervisor process (internal/supervisor), which needs nothing but importing this package. Shell scripts are first
// rewritten so that every statement's failure is noticed (internal/shell).
package pipes

import (
	"io"
	"strings"
	"time"

	"sluice/pipes/internal/shell"

	"mvdan.cc/sh/v3/syntax"
)

// A Command describes what to run and what counts as success. Set either Script or Argv.
type Command struct {
	// Script runs in bash with pipefail. It fails if a command in it fails and the script does not test that command's
	// status, or if it expands a variable that neither the script nor Env sets.
	Script string
	// Argv runs without a shell. The program is looked up in the PATH of Env.
	Argv []string
	// Dir is the working folder.
	Dir string
	// Env is the whole environment, as NAME=value. If a name appears twice, the later entry wins.
	Env []string
	// FolderFirst looks for Argv[0] in Dir, then in this process's PATH, and last in the PATH of Env.
	FolderFirst bool

	// OKExitCodes are the exit statuses that count as success. Empty means only 0.
	OKExitCodes []int
	// AnyExitOK accepts any exit status or signal, as long as the program started.
	AnyExitOK bool
	// Strict follows Hadoop: only the final exit status counts, and a malformed counter is just logged. Without
	// Strict, a failure anywhere in a script fails the command, and so does a malformed counter. Two things are then
	// not failures: status 1 from grep, test and the like, and a pipeline stage that dies of a broken pipe.
	Strict bool
	// IdleTimeout kills a command that neither reads nor writes for this long. Time counts only while Run's feed and
	// drain callbacks are both waiting for the command. A command that is using the CPU gets ten times as long. The
	// timeout also limits the wait for a background process that keeps stdout open. Zero means no limit.
	IdleTimeout time.Duration
	// MemoryLimit kills a command whose processes together use more than this many bytes, not counting mapped files. It
	// is checked every few milliseconds. Zero means no limit.
	MemoryLimit int64
	// Sandbox, if set, confines the command.
	Sandbox *Sandbox

	// Observer, if set, records the files that the command uses in Result.Observation.
	Observer *Observer
	// Hidden lists files that the command must not read. It takes effect with Namespace isolation or a Sandbox.
	Hidden []string
	// Mounts are applied in order, and only with Namespace isolation. Like Hidden, they may remain in effect for the
	// Pool's later commands.
	Mounts []Mount
	// Overlay, if set, is the absolute path of a folder of plain files and folders. This command alone sees the file
	// Overlay/a/b at /a/b, read-only, among the host's other files. It needs Namespace isolation. In a host's folder that
	// gains an entry this way, the command cannot create, remove or rename entries, though it can change what is in them.
	// A sticky folder, such as /tmp, does take new entries, which are private and kept in memory. An Observer records the
	// state of the host's own files.
	Overlay string

	// ReporterPrefix replaces "reporter:" as the prefix of counter and status messages on stderr.
	ReporterPrefix string
	// Log receives stderr without those messages. An error in writing it does not fail the command. Log, OnCounter,
	// OnSum and OnStatus are optional, and are all called from one goroutine.
	Log io.Writer
	// OnCounter receives "reporter:counter:GROUP,NAME,N". If it returns an error, the command is stopped.
	OnCounter func(group, name string, n int64) error
	// OnSum is OnCounter for "reporter:sum:GROUP,NAME,X", where X is a finite float. A Strict command has no sums.
	OnSum func(group, name string, x float64) error
	// OnStatus receives "reporter:status:TEXT".
	OnStatus func(string)
}

// Stdin is implemented by the writer that Run gives to its feed callback.
type Stdin interface {
	io.Writer
	// Consumed returns how many bytes the command has read, of those written so far. The rest wait in the pipe. Any
	// goroutine may call it, even after Run has returned.
	Consumed() (read, written int64)
}

// A Sandbox blocks a command's network access, and its changes to files outside its working folder.
type Sandbox struct {
	// Writable lists other folders that the command may change.
	Writable []string
	// Network allows network access.
	Network bool
}

// A Mount makes the command see the file Source at the path Target. Both paths are absolute.
type Mount struct{ Source, Target string }

// A Result describes a command that has run.
type Result struct {
	// LeftInput is set if the command succeeded without reading all its input. It is not set if that looks deliberate:
	// the script runs `head`, or one of its own pipes broke.
	LeftInput bool
	// LeftRunning is set if the command failed because a background process kept stdout open, without writing, for the
	// IdleTimeout.
	LeftRunning bool
	// Stderr holds the last lines of the log if LeftInput is set.
	Stderr string
	// CPU is the processor time used by the command and its descendants.
	CPU time.Duration
	// Observation is set if there was an Observer, even if the command failed.
	Observation Observation
}

// An Error is a failure of the command itself: it could not start, exited badly, timed out or used too much memory.
type Error struct {
	// Reason is in plain words, such as "exit status 1" or "killed by SIGSEGV (segmentation fault)".
	Reason string
	// Stderr is the last lines of the log.
	Stderr string
	// OverMemory is set if the command passed its MemoryLimit.
	OverMemory bool
	// Unset names the undefined variable that the Script expanded, if that was the failure.
	Unset string
	// Midway is set if the statement that failed was not the last, so plain bash would have carried on.
	Midway bool
}

func (e *Error) Error() string { return e.Reason }

// String returns the command as a user would type it.
func (c Command) String() string {
	if len(c.Argv) == 0 {
		return strings.TrimSpace(c.Script)
	}
	words := make([]string, len(c.Argv))
	for i, word := range c.Argv {
		words[i] = word
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil {
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}

// Words returns the command's literal words, unquoted, that might name a file that it reads: programs, arguments,
// assigned values and input redirections.
func (c Command) Words() []string {
	if len(c.Argv) > 0 {
		return c.Argv
	}
	return shell.LiteralWords(c.Script)
}

// Calls returns the words of each program or builtin that the command runs, without wrappers such as env or timeout. A
// word that needs expansion is "". The result is nil if the Script does not parse.
func (c Command) Calls() [][]string {
	if len(c.Argv) > 0 {
		return [][]string{shell.WithoutWrappers(c.Argv)}
	}
	return shell.Calls(c.Script)
}

// Variables returns the variables that the Script needs from its environment: it expands them with no default, and
// never assigns them.
func (c Command) Variables() []string { return shell.Variables(c.Script) }

// Programs returns the names of the programs that the command runs, where they are literal.
func (c Command) Programs() (programs []string) {
	for _, call := range c.Calls() {
		if call[0] != "" {
			programs = append(programs, call[0])
		}
	}
	return programs
}
