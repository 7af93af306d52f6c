// Package pipes runs one user command: it feeds its stdin, drains its stdout, reads the counters
// and status on its stderr, judges how it ended, and leaves none of its processes running, even
// if the calling program is killed. The caller provides the working folder and the environment.
//
// Call Run for one command, or make a Pool to run many. Both start the calling program's own
// binary again as a supervisor, which importing this package is enough to provide for.
package pipes

import (
	"io"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// A Command says what to run and how to judge it. It has a Script or an Argv.
type Command struct {
	// Script runs in bash with pipefail. It fails if any of its commands does and it does not test
	// that command's status, or if it expands a variable that neither it nor Env sets.
	Script string
	// Argv runs with no shell. Its program is looked for on the PATH in Env.
	Argv []string
	// Dir is the working folder.
	Dir string
	// Env is the whole environment, as NAME=value. Of two entries for a name, the later wins.
	Env []string
	// FolderFirst looks for Argv[0] in Dir, then on our own PATH, and only then on that of Env.
	FolderFirst bool

	// OKExitCodes are the statuses that count as success; none means 0 alone.
	OKExitCodes []int
	// AnyExitOK accepts every status and signal of a program that did start.
	AnyExitOK bool
	// Strict takes the exit status as it is, and judges nothing else. Otherwise status 1 from grep,
	// test or the like is an answer, and a stage that the next one cut off has not failed.
	// Strict also reads counters as Hadoop does, and logs any other form; without it, a counter that
	// cannot be understood fails the command.
	Strict bool
	// IdleTimeout ends a command that neither reads nor writes for so long while both feed and
	// drain wait on it, or for ten times as long if it computes meanwhile. It also bounds the wait
	// for a background process that holds stdout. Zero is no bound.
	IdleTimeout time.Duration
	// MemoryLimit ends a command whose processes together hold more bytes than this, not counting
	// mapped files. It is checked every few milliseconds. Zero is no bound.
	MemoryLimit int64
	// Sandbox, if set, confines the command.
	Sandbox *Sandbox

	// Observer, if set, has the Result say what the command used.
	Observer *Observer
	// Hidden are files that the command cannot read, under the Namespace isolation or in a Sandbox.
	Hidden []string
	// Mounts are made in order, under the Namespace isolation only. Like Hidden files, they may stay
	// in force for the Pool's later commands.
	Mounts []Mount

	// ReporterPrefix replaces "reporter:" as the mark of a message on stderr.
	ReporterPrefix string
	// Log receives stderr, less the messages. A failure to write it does not fail the command.
	// Log, OnCounter and OnStatus are optional, and are called from one goroutine.
	Log io.Writer
	// OnCounter receives "reporter:counter:GROUP,NAME,N". An error from it ends the command.
	OnCounter func(group, name string, n int64) error
	// OnStatus receives "reporter:status:TEXT".
	OnStatus func(string)
}

// A Sandbox denies a command the network, and every change to files outside its working folder.
type Sandbox struct {
	// Writable are more folders that it may change.
	Writable []string
	// Network lets it keep the network.
	Network bool
}

// A Mount shows a command the file Source in place of the file Target. Both are absolute paths.
type Mount struct{ Source, Target string }

// A Result describes a command that has run.
type Result struct {
	// LeftInput is set if the command succeeded without reading all its input, and neither a head
	// nor a stage that cut off the one before explains that.
	LeftInput bool
	// LeftRunning is set if the command failed because it left a process that held its stdout, in
	// silence, for the IdleTimeout.
	LeftRunning bool
	// Stderr is the last lines of the log of a command that has LeftInput.
	Stderr string
	// CPU is the processor time of the command and all that it started.
	CPU time.Duration
	// Observation is that of the Observer, whether or not the command succeeded.
	Observation Observation
}

// An Error says that the command itself failed: it could not start, ended badly, stayed
// idle or took too much memory.
type Error struct {
	// Reason is in plain words, such as "exit status 1" or "killed by SIGSEGV (segmentation fault)".
	Reason string
	// Stderr is the last lines of the log.
	Stderr string
	// OverMemory is set if the command passed its MemoryLimit.
	OverMemory bool
	// Unset names the variable that the Script expanded, and that is not set.
	Unset string
	// Midway is set if a statement failed that bash alone would have carried on from.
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

// Words returns, without their quotes, the words of the command that need no expansion and so may
// name a file that it reads: programs, arguments, assigned values and sources of redirections.
func (c Command) Words() []string {
	if len(c.Argv) > 0 {
		return c.Argv
	}
	file, err := parseScript(c.Script)
	if err != nil {
		return strings.Fields(c.Script)
	}
	return literalWords(file)
}

// Calls returns the words of each program or builtin that the command runs, less any launcher such as
// env or timeout. A word that needs expanding is "". It returns nil for a Script that is not valid.
func (c Command) Calls() (calls [][]string) {
	if len(c.Argv) > 0 {
		return [][]string{withoutLaunchers(c.Argv)}
	}
	file, err := parseScript(c.Script)
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			calls = append(calls, withoutLaunchers(callWords(call)))
		}
	}
	return calls
}

// Programs returns those of the command's Words that it runs.
func (c Command) Programs() (programs []string) {
	for _, call := range c.Calls() {
		if call[0] != "" {
			programs = append(programs, call[0])
		}
	}
	return programs
}
