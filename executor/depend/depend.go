// Package depend tracks the files, programs and variables that a task's commands used, so that their output is
// reused only while those are unchanged.
//
// A Recorder turns the system calls that package pipes observed into a Set, which is stored with the task's
// output. A later run passes the Set to a Checker, which names the first thing that has changed.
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

// A Set is a task's dependency set: what its commands used, apart from their input and their own files. Tasks
// that used the same things have equal Sets.
type Set struct {
	// Files are sorted by path, with the shipped ones first.
	Files []File `json:"files,omitempty"`
	// Programs maps each command name that was looked up on PATH to the program found, or to "". The executor's PATH
	// itself is not a dependency, since it differs between cron and a terminal. JobPath is the PATH that the job file
	// sets, if any.
	Programs map[string]string `json:"programs,omitempty"`
	JobPath  string            `json:"job_path,omitempty"`
	// Variables holds a hash of each variable that came from the executor's environment.
	Variables map[string]string `json:"variables,omitempty"`
	// VirtualEnv is the value that Shipped.VirtualEnv had when the task ran.
	VirtualEnv string `json:"virtual_env,omitempty"`
	// Counters is set if the commands read the SLUICE_COUNTERS file, and Network if they connected to a
	// server.
	Counters bool `json:"counters,omitempty"`
	Network  bool `json:"network,omitempty"`
	// Unknown, if set, says why the set may be incomplete. Such work is never reused.
	Unknown string `json:"unknown,omitempty"`
}

// NotObserved is the value of Unknown if the machine or the job does not allow observation.
const NotObserved = "its commands could not be observed"

// A File is a path that was read, run, listed or looked for. A relative one is among the shipped files.
type File struct {
	Path string    `json:"path"`
	Use  pipes.Use `json:"use"`
	// State summarizes what was at the path, and is empty if nothing was.
	State string `json:"state,omitempty"`
	// Hashed is set if State is based on the content, and not on the size and times.
	Hashed bool `json:"hashed,omitempty"`
}

// Shipped is where a job's files are on this machine, once they are unpacked and set up.
type Shipped struct {
	// Dir is empty if the job ships no files.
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

// A Checker examines files for one job, and reads each version of a file only once. The zero value is ready to
// use, and it is safe for concurrent use.
type Checker struct {
	hashes, variables sync.Map // These cache, for each version of a file, its content hash and the Sluice variables that its text mentions.
}

// A version is a file in one state.
type version struct {
	path  string
	state pipes.FileState
}

// once calls compute only the first time for each version, and returns its result.
func once[T any](results *sync.Map, of version, compute func() T) T {
	result, _ := results.LoadOrStore(of, sync.OnceValue(compute))
	return result.(func() T)()
}

// ChangedShipped describes a shipped file that differs from the set, or returns "".
func (c *Checker) ChangedShipped(set Set, shipped Shipped) string {
	if set.VirtualEnv != shipped.VirtualEnv {
		return "the virtualenv, its requirements or its interpreter changed"
	}
	return c.firstChanged(set.Files, shipped, false)
}

// ChangedOnHost describes a file, program or variable of this machine that differs from the set, or returns
// "".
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

// firstChanged names a changed file in preference to a changed folder, since a folder's listing often differs only
// because of that file.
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

// findProgram looks a name up in the folders of a PATH, and returns "" if it is missing. It does not follow a
// link to the program: python3 in two virtualenvs is the same binary, but behaves differently.
func findProgram(name string, folders []string) string {
	for _, folder := range folders {
		if !filepath.IsAbs(folder) { // A relative folder holds shipped files, which are tracked separately.
			continue
		}
		if _, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			real, _ := filepath.EvalSymlinks(folder) // The folder was just searched successfully.
			return filepath.Join(real, name)
		}
	}
	return ""
}

// within returns path relative to folder, and whether it is that folder or below it.
func within(folder, path string) (string, bool) {
	name, err := filepath.Rel(folder, path)
	return name, folder != "" && err == nil && filepath.IsLocal(name)
}
