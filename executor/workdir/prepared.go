package workdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
)

// Each attempt gets its own folders and, within these budgets, its own copies of the files.
const (
	// freshBudget is how much is copied anew for every attempt; it takes a few milliseconds. A CopyPool reuses
	// larger copies.
	freshBudget = 4 << 20
	// fileCost is the cost of creating a file, expressed as bytes that could be copied in the same time.
	fileCost = 32 << 10
	// privateBudget limits the disk space of one attempt's copies. The largest files beyond it are hard-linked
	// instead.
	privateBudget = 128 << 20

	virtualEnv  = ".venv"
	virtualPath = virtualEnv + "/bin"
)

// Prepared is a bundle that is unpacked and set up. It is safe for concurrent use.
type Prepared struct {
	files string
	// states describes the files at the time that they were built or verified.
	states []fileState
	// small holds the subtrees that fit in freshBudget, and large the others. The virtualenv is in neither: it
	// cannot be moved, so attempts get a symbolic link to it.
	small, large []subtree
	// linkedFrom is the size at or above which a file is hard-linked instead of copied.
	linkedFrom int64
	// exposed is set if a task can reach the cache's original files, and not only its own copies: through a link, or
	// through a path that the setup command saved.
	exposed       bool
	hasVirtualEnv bool
	pathPrefix    string
	modified      atomic.Bool
}

// A subtree is a top-level file or folder of the bundle, with everything in it.
type subtree struct {
	states []fileState
	cost   int64
}

func (b subtree) name() string { return string(b.states[0].Name) }

func newPrepared(files string, m manifest, hadSetup bool) (*Prepared, error) {
	p := &Prepared{files: files, linkedFrom: leastLinkedSize(m.Files)}
	if info, err := os.Stat(filepath.Join(files, virtualPath)); err == nil && info.IsDir() {
		p.pathPrefix = filepath.Join(files, virtualPath)
	}
	var spent int64
	for _, b := range cheapestFirst(m.Files) {
		switch {
		case b.name() == virtualEnv:
			p.hasVirtualEnv = true
		case spent+b.cost > freshBudget:
			p.large = append(p.large, b)
		default:
			p.small, spent = append(p.small, b), spent+b.cost
		}
	}
	p.exposed = hadSetup || p.hasVirtualEnv || slices.ContainsFunc(m.Files, p.isLinked)
	var err error
	p.states, err = listTree(files, ".")
	return p, err
}

func (p *Prepared) isLinked(s fileState) bool { return s.Size >= p.linkedFrom }

// leastLinkedSize returns the size from which files must be hard-linked for the smaller ones to fit in
// privateBudget.
func leastLinkedSize(states []fileState) int64 {
	var sizes []int64
	for _, s := range states {
		if !bytes.HasPrefix(s.Name, []byte(virtualEnv+"/")) {
			sizes = append(sizes, s.Size)
		}
	}
	slices.Sort(sizes)
	var total int64
	for _, size := range sizes {
		total += size
		if total > privateBudget {
			return size
		}
	}
	return privateBudget + 1
}

func cheapestFirst(states []fileState) (subtrees []subtree) {
	for _, s := range states {
		if !bytes.ContainsRune(s.Name, '/') || subtrees == nil {
			subtrees = append(subtrees, subtree{})
		}
		last := &subtrees[len(subtrees)-1]
		last.states, last.cost = append(last.states, s), last.cost+fileCost+s.Size
	}
	slices.SortStableFunc(subtrees, func(a, b subtree) int { return cmp.Compare(a.cost, b.cost) })
	return subtrees
}

// seemsIntact is a quick check of the files. It does not look inside large folders.
func (p *Prepared) seemsIntact() bool {
	return !p.modified.Load() &&
		!slices.ContainsFunc(p.small, func(b subtree) bool { return !allMatch(b.states, p.files) }) &&
		!slices.ContainsFunc(p.large, func(b subtree) bool { return !b.states[0].matches(p.files) })
}

// Dir returns the folder that holds the files, or "" if there are none.
func (p *Prepared) Dir() string { return p.files }

// PathPrefix returns the absolute path of .venv/bin, or "" if there is none.
func (p *Prepared) PathPrefix() string { return p.pathPrefix }

func (p *Prepared) populate(workDir string, placeLarge func(subtree) error) (err error) {
	for i := 0; i < len(p.small) && err == nil; i++ {
		err = p.copySubtree(p.small[i], workDir)
	}
	for i := 0; i < len(p.large) && err == nil; i++ {
		err = placeLarge(p.large[i])
	}
	if err == nil && p.hasVirtualEnv {
		err = os.Symlink(filepath.Join(p.files, virtualEnv), filepath.Join(workDir, virtualEnv))
	}
	if err != nil {
		p.modified.Store(os.IsNotExist(err)) // If a file is missing, a tmp cleaner has deleted it from the cache, so have the entry rebuilt.
		return fmt.Errorf("filling the working folder: %w", err)
	}
	return nil
}

func (p *Prepared) copySubtree(b subtree, workDir string) error {
	for _, s := range b.states {
		from, to := filepath.Join(p.files, string(s.Name)), filepath.Join(workDir, string(s.Name))
		if p.isLinked(s) && os.Link(from, to) == nil { // Linking fails across file systems; then copy.
			continue
		}
		if err := duplicate(from, to, s.Mode); err != nil {
			return err
		}
	}
	return nil
}

func duplicate(from, to string, mode fs.FileMode) error {
	switch mode.Type() {
	case fs.ModeDir:
		return os.Mkdir(to, 0o755)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	// Block forks during the copy. A child would inherit the open file, and executing that file would then fail
	// with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Chmod(mode), file.Close())
}
