package depend

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"sluice/pipes"
)

// A Scope tells a Recorder how to interpret the paths that a task's commands used.
type Scope struct {
	// WorkDir is the working folder, which holds a copy of the Shipped files.
	WorkDir string
	Shipped Shipped
	// Inputs are files and folders, such as side inputs, that the task's cache key already covers.
	Inputs []string
	// Counters is the file of the finished steps' counters.
	Counters string
	// Mounts maps the source of each bind mount that commands see to its target.
	Mounts map[string]string
	// JobPath is the PATH that the job sets, if any. Variables names those taken from the executor's
	// environment.
	JobPath   string
	Variables []string
	// ByContent makes files outside the job be hashed. That takes longer, but the Set then also matches on
	// other machines, and after a file is rewritten with the same content.
	ByContent bool
}

// A Recorder gathers the observations of a task's commands. It is safe for concurrent use.
type Recorder struct {
	mu         sync.Mutex
	accesses   map[string]pipes.Access
	network    bool
	incomplete bool
	// set is the result of Set, until the next Add.
	set *Set
}

// Add records the observation of one command.
func (r *Recorder) Add(seen pipes.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.accesses == nil {
		r.accesses = make(map[string]pipes.Access, len(seen.Accesses))
	}
	r.set = nil
	r.network, r.incomplete = r.network || seen.Network, r.incomplete || !seen.Complete
	for _, access := range seen.Accesses {
		if first, known := r.accesses[access.Path]; known {
			first.Names, first.Target = cmp.Or(first.Names, access.Names), cmp.Or(first.Target, access.Target)
			first.Use |= access.Use &^ pipes.Replaced
			access = first
		}
		r.accesses[access.Path] = access
	}
}

// Empty reports whether no command has run.
func (r *Recorder) Empty() bool { return r.accesses == nil }

// Set returns the dependency set of the commands added so far. None may be running, and scope must be the same
// in every call.
func (r *Recorder) Set(c *Checker, scope Scope) Set {
	if r.set != nil {
		return *r.set
	}
	b := builder{Checker: c, Scope: scope, files: map[string]File{}, own: map[string]bool{}, shims: map[uint64]string{}}
	b.set = Set{
		Network: r.network, JobPath: scope.JobPath, VirtualEnv: scope.Shipped.VirtualEnv,
		Programs: map[string]string{}, Variables: map[string]string{},
	}
	if r.incomplete {
		return Set{Unknown: NotObserved}
	}
	b.searchPath = b.set.searchPath()
	for _, name := range scope.Variables {
		b.set.Variables[name] = hashOfVariable(name)
	}
	for _, path := range scope.Inputs {
		b.own[path] = true
	}
	for cover, covered := range scope.Mounts {
		b.shims[pipes.StateOf(cover, 0).Inode] = covered
	}
	b.findOwn(r.accesses)
	for _, path := range slices.Sorted(maps.Keys(r.accesses)) {
		b.add(r.accesses[path])
	}
	b.set.Files = slices.SortedFunc(maps.Values(b.files), func(x, y File) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x.Path, y.Path))
	})
	r.set = &b.set
	return b.set
}

func rank(file File) int {
	if filepath.IsAbs(file.Path) {
		return 1
	}
	return 0
}

// A builder makes one Set.
type builder struct {
	*Checker
	Scope
	set        Set
	files      map[string]File
	searchPath []string
	// own holds the files and folders that the task itself created. Nothing at or below them is a dependency.
	own map[string]bool
	// shims maps the inode of a mounted file to the path that it is mounted over.
	shims map[uint64]string
}

// findOwn fills in b.own with the files that the commands created or only wrote to. A file is not added if a command
// first checked whether it existed and it outlives the task, as a cached download does: a later run would find and
// read it, so it is a dependency.
func (b *builder) findOwn(accesses map[string]pipes.Access) {
	holdsRead := map[string]bool{}
	for path, access := range accesses {
		for folder := filepath.Dir(path); access.Use&readOrRun != 0 && !holdsRead[folder]; folder = filepath.Dir(folder) {
			holdsRead[folder] = true
		}
	}
	for path, access := range accesses {
		if access.Use&pipes.Replaced == 0 && !isOnlyWritten(access.Use) {
			continue
		}
		path = filepath.Clean(path)
		mayLast := access.Use&pipes.Probed != 0
		isTemporary := access.Mode == 0 && pipes.StateOf(path, 0).Mode == 0
		if isMadeFolder := access.Use&pipes.Written == 0; isMadeFolder {
			_, goesWithTask := within(b.WorkDir, path)
			if isTemporary && !goesWithTask { // A folder that was created and removed again may have been a lock (mkdir fails if it exists), so the task depends on its absence.
				b.files[path] = File{Path: path, Use: pipes.LookedUp}
			}
			mayLast = (holdsRead[path] || access.Use&pipes.Listed != 0) && !goesWithTask
		}
		if !mayLast || isTemporary {
			b.own[path] = true
		}
	}
}

func (b *builder) isOwn(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if b.own[path] {
			return true
		}
	}
	return false
}

func (b *builder) add(access pipes.Access) {
	clean := filepath.Clean(access.Path)
	name, isShipped := within(b.WorkDir, clean)
	if !isShipped {
		name, isShipped = within(b.Shipped.Dir, clean)
	}
	_, leadsToWorkDir := within(clean, b.WorkDir)
	_, leadsToShipped := within(clean, b.Shipped.Dir)
	switch {
	case clean == b.Counters:
		b.set.Counters = true
	case b.isOwn(clean):
	case !utf8.ValidString(clean):
		b.set.Unknown = "its commands used a file whose name is not UTF-8"
	case isShipped:
		b.addShipped(name, access)
	case (leadsToWorkDir || leadsToShipped) && access.Use&pipes.Listed == 0: // Ignore these parent folders, whose names differ in every run.
	default:
		b.addOutside(access)
	}
}

// addShipped records the state of the job's original file, whatever the task has done to its copy.
func (b *builder) addShipped(name string, access pipes.Access) {
	// Ignore the working folder itself, which always exists. Also ignore .pyc files, which differ after every setup;
	// their source files are tracked, because Python calls stat on them.
	isCompiled := filepath.Base(name) == "__pycache__" || filepath.Base(filepath.Dir(name)) == "__pycache__" && filepath.Ext(name) == ".pyc"
	if isCompiled || name == "." && access.Use&pipes.Listed == 0 {
		return
	}
	file := File{Path: name, Use: access.Use | b.files[name].Use, Hashed: true}
	path := b.Shipped.locate(name)
	state := pipes.StateOf(path, file.Use)
	if state.Mode == 0 && access.Mode != 0 && name != "." {
		return // The task created the file, so it was not shipped.
	}
	b.record(path, file, state)
}

func (b *builder) addOutside(access pipes.Access) {
	if folder, name := filepath.Split(access.Path); slices.ContainsFunc(b.searchPath, func(entry string) bool { return filepath.Clean(entry) == filepath.Clean(folder) }) {
		if _, known := b.set.Programs[name]; !known && name != "" && name != "." {
			b.set.Programs[name] = findProgram(name, b.searchPath)
		}
		if access.Mode == 0 && access.Use&pipes.Read == 0 {
			return
		}
	}
	if covered, isShim := b.shims[access.Inode]; isShim && pipes.StateOf(access.Path, 0).Inode == pipes.StateOf(covered, 0).Inode {
		access.Use |= pipes.Executed
		access.State = pipes.StateOf(access.Path, access.Use)
	}
	isRead := access.Use&readOrRun != 0
	if isRead && access.Mode != 0 && !isRegular(access.State) && !isFolder(access.State) {
		b.set.Network = true // A named pipe or a device delivers data from elsewhere, like the network.
	}
	b.record(access.Path, File{Path: access.Path, Use: access.Use, Hashed: b.ByContent && isRead && access.Size <= maxHashedBytes}, access.State)
}

func (b *builder) record(path string, file File, state pipes.FileState) {
	var ok bool
	file.State, ok = b.describe(path, file, state)
	if !ok {
		b.set.Unknown = file.Path + " changed while it ran"
	}
	_, known := b.files[file.Path]
	b.files[file.Path] = file
	// The kernel opens a script's interpreter without a system call that could be observed.
	if interpreter := interpreterOf(path, file, state); interpreter != "" && !known && b.files[interpreter].Use&pipes.Executed == 0 {
		const use = pipes.LookedUp | pipes.Executed
		b.add(pipes.Access{Path: interpreter, Use: use, State: pipes.StateOf(interpreter, use)})
	}
}

// interpreterOf returns the absolute path in the #! line of a file that was executed, or "".
func interpreterOf(path string, file File, state pipes.FileState) string {
	if file.Use&pipes.Executed == 0 || !isRegular(state) {
		return ""
	}
	script, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = script.Close() }()
	start := make([]byte, 256) // As much as the kernel reads.
	n, _ := script.Read(start)
	line, isScript := bytes.CutPrefix(start[:n], []byte("#!"))
	if words := strings.Fields(string(line)); isScript && len(words) > 0 && filepath.IsAbs(words[0]) {
		return words[0]
	}
	return ""
}

// NotFound returns the names in the working folder that a command looked for, did not find, and did not then
// create.
func NotFound(seen pipes.Observation, workDir string) (names []string) {
	for _, access := range seen.Accesses {
		if access.Mode != 0 || access.Use&(pipes.Written|pipes.Replaced) != 0 {
			continue
		}
		if name, inside := within(workDir, filepath.Clean(access.Path)); inside && pipes.StateOf(access.Path, 0).Mode == 0 {
			names = append(names, name)
		}
	}
	return names
}
