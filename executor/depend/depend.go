// Package depend decides whether work can be reused: it can while everything that its commands were
// seen to use is unchanged.
//
// A Recorder turns the observations of a task's commands into a Set, which is kept with the task's
// output. A later run asks a Checker whether the Set has changed, and gets the name of what did.
package depend

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"sluice/pipes"
)

// A Set is what a task's commands used, beyond their input and their own files. Tasks that used the
// same have equal Sets.
type Set struct {
	// Files are in order of their paths, the shipped ones first.
	Files []File `json:"files,omitempty"`
	// Programs gives, for each name that was looked for on PATH, the program that it leads to or "".
	// PATH itself may differ, as cron's does from a terminal's. JobPath is the job's own, if it has one.
	Programs map[string]string `json:"programs,omitempty"`
	JobPath  string            `json:"job_path,omitempty"`
	// Variables holds a hash of each one that came from the executor.
	Variables map[string]string `json:"variables,omitempty"`
	// VirtualEnv is that of the Shipped files.
	VirtualEnv string `json:"virtual_env,omitempty"`
	// Counters is set if they read the file of the finished steps' counters, and Network if they reached a server.
	Counters bool `json:"counters,omitempty"`
	Network  bool `json:"network,omitempty"`
	// Unknown says why the rest may not be all. Such work is never reused.
	Unknown string `json:"unknown,omitempty"`
}

// NotObserved is a Set's Unknown where the host or the job does not let commands be observed.
const NotObserved = "its commands could not be observed"

// A File is a path that was read, run, listed or looked for. A relative one is among the shipped files.
type File struct {
	Path string    `json:"path"`
	Use  pipes.Use `json:"use"`
	// State describes what was there, and is empty for nothing.
	State string `json:"state,omitempty"`
	// Hashed is set if State goes by the content, and not by the size and times.
	Hashed bool `json:"hashed,omitempty"`
}

// Shipped is where a job's files are on this machine, once they are unpacked and set up.
type Shipped struct {
	// Dir is empty for a job that has none.
	Dir string
	// VirtualEnv names the folders that the job's setup and requirements put on PATH, if any.
	VirtualEnv string
}

func (s Shipped) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if s.Dir == "" {
		return ""
	}
	return s.Dir + "/" + path
}

// A Checker looks at files for one job, and reads each version of one only once. Its zero value is
// ready, and it is safe for concurrent use.
type Checker struct {
	hashes, variables sync.Map // From a version to the function that gives its result.
}

// A version is a file in one state.
type version struct {
	path  string
	state pipes.FileState
}

// once returns what compute gave for a version, the first time that it was asked.
func once[T any](results *sync.Map, of version, compute func() T) T {
	result, _ := results.LoadOrStore(of, sync.OnceValue(compute))
	return result.(func() T)()
}

// ChangedShipped says which shipped file is not as the set has it, or returns "".
func (c *Checker) ChangedShipped(set Set, shipped Shipped) string {
	if set.VirtualEnv != shipped.VirtualEnv {
		return "the virtualenv, its requirements or its interpreter changed"
	}
	return c.firstChanged(set.Files, shipped, false)
}

// ChangedOnHost says which file, program or variable of this machine is not as the set has it, or returns "".
func (c *Checker) ChangedOnHost(set Set) string {
	for _, name := range slices.Sorted(maps.Keys(set.Variables)) {
		if hashOfVariable(name) != set.Variables[name] {
			return "$" + name + " changed"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set.Programs)) {
		if now := findProgram(name, set.searchPath()); now != set.Programs[name] && now != "" {
			return name + " on PATH is now " + now
		} else if now != set.Programs[name] {
			return name + " is no longer on PATH"
		}
	}
	return c.firstChanged(set.Files, Shipped{}, true)
}

// firstChanged prefers a file to a folder, whose list of names has often changed only because of that file.
func (c *Checker) firstChanged(files []File, shipped Shipped, outside bool) (reason string) {
	for _, file := range files {
		if filepath.IsAbs(file.Path) != outside {
			continue
		}
		path := shipped.locate(file.Path)
		now, _ := c.describe(path, file, pipes.StateOf(path, file.Use))
		switch {
		case now == file.State:
		case now == "":
			return file.Path + " is gone"
		case file.State == "":
			return file.Path + " is new"
		case file.Use&pipes.Listed == 0:
			return file.Path + " changed"
		case file.Path == ".":
			reason = "the list of shipped files changed"
		default:
			reason = "the list of files in " + file.Path + " changed"
		}
	}
	return reason
}

func (s Set) searchPath() []string {
	if s.JobPath != "" {
		return filepath.SplitList(s.JobPath)
	}
	return filepath.SplitList(os.Getenv("PATH"))
}

// findProgram gives the path that a name leads to, or "". A link of that name is not followed: two
// virtualenvs' python3 lead to one program, which acts by where it was started from.
func findProgram(name string, folders []string) string {
	for _, folder := range folders {
		if !filepath.IsAbs(folder) { // What it finds is a shipped file, which is observed as such.
			continue
		}
		if _, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			real, _ := filepath.EvalSymlinks(folder) // It has just been searched.
			return filepath.Join(real, name)
		}
	}
	return ""
}

// within gives a clean path's way from a folder, and whether it is that folder or below it.
func within(folder, path string) (string, bool) {
	name, err := filepath.Rel(folder, path)
	return name, folder != "" && err == nil && filepath.IsLocal(name)
}
