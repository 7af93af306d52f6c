package pipes

import "sluice/pipes/internal/supervisor"

// An Observer asks for what a command and its descendants use: the files that they read, run, list
// and fail to find, and the network. It needs Linux 5.6, and costs some microseconds for each such use.
// Unless the isolation is Namespace or the caller is root, setuid programs gain nothing under it.
type Observer struct {
	// Own are folders that hold only the command's own files, which are left out.
	Own []string
}

// An Observation is what an Observer saw. Paths are absolute, and otherwise as the command gave them.
// Those under /proc, /sys, /dev and any __pycache__ are left out.
type Observation = supervisor.Observation

// An Access is a path that a command used, and its FileState when it first did.
type Access = supervisor.Access

// A FileState is what a path led to. The zero value is nothing.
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
	// Replaced is set if the command emptied or made the file, or made the folder, before it read it.
	Replaced = supervisor.Replaced
	// Probed is set if the command looked the path up before it wrote or made it.
	Probed = supervisor.Probed
)

// StateOf returns the state that an Access with that use would have now.
func StateOf(path string, use Use) FileState { return supervisor.StateOf(path, use) }
