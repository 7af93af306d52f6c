package pipes

import "sluice/pipes/internal/supervisor"

// An Observer records what a command and its descendants use: the files that they read, run, list or fail to find, and
// the network. It needs Linux 5.6, and costs some microseconds per system call observed. Setuid programs gain no
// privileges under it, unless the isolation is Namespace or the caller is root.
type Observer struct {
	// Own lists folders that hold only the command's own files, which are not recorded.
	Own []string
}

// An Observation is what an Observer recorded. Paths are made absolute but not cleaned. Paths under /proc, /sys, /dev
// and any __pycache__ are omitted.
type Observation = supervisor.Observation

// An Access is a path that a command used, and its FileState at the first use.
type Access = supervisor.Access

// A FileState identifies the version of a file. The zero value means that the file does not exist.
type FileState = supervisor.State

// A Use is a set of ways in which a command used a path.
type Use = supervisor.Use

// The uses. Every Access has LookedUp.
const (
	LookedUp = supervisor.LookedUp
	Read     = supervisor.Read
	Executed = supervisor.Executed
	Listed   = supervisor.Listed
	LinkRead = supervisor.LinkRead
	Written  = supervisor.Written
	// Replaced is set if the command truncated or created the file or folder before reading it.
	Replaced = supervisor.Replaced
	// Probed is set if the command looked the path up before writing or creating it.
	Probed = supervisor.Probed
)

// StateOf returns the current state of a path, as an Access with that use would record it.
func StateOf(path string, use Use) FileState { return supervisor.StateOf(path, use) }
