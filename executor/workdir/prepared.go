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

// Every attempt gets real folders and, as far as is affordable, files of its own.
const (
	// freshBudget is as much as takes a few milliseconds to copy, and so is copied for every attempt.
	// Larger copies are handed on, by a Stock.
	freshBudget = 4 << 20
	// fileCost is the bytes that could be copied in the time that it takes to make a file.
	fileCost = 32 << 10
	// privateBudget bounds the disk that one attempt's copies take. The largest files beyond it are hard links.
	privateBudget = 128 << 20

	virtualEnv  = ".venv"
	virtualPath = virtualEnv + "/bin"
)

// Prepared is a bundle that is unpacked and set up. It is safe for concurrent use.
type Prepared struct {
	files string
	// stamps are the files as they were when they were found or made sound.
	stamps []stamp
	// small are the branches within freshBudget, and large the others. The virtualenv, which works only
	// where it was made, is neither.
	small, large []branch
	// linkedFrom is the size from which a file is a hard link.
	linkedFrom int64
	// exposed is set if a task can reach the files in the cache: by a link, or a path that setup noted.
	exposed       bool
	hasVirtualEnv bool
	pathPrefix    string
	spoilt        atomic.Bool
}

// A branch is a top-level file or folder, with all that it holds.
type branch struct {
	stamps []stamp
	cost   int64
}

func (b branch) name() string { return string(b.stamps[0].Name) }

func newPrepared(files string, m manifest, hadSetup bool) (*Prepared, error) {
	p := &Prepared{files: files, linkedFrom: leastLinkedSize(m.Stamps)}
	if info, err := os.Stat(filepath.Join(files, virtualPath)); err == nil && info.IsDir() {
		p.pathPrefix = filepath.Join(files, virtualPath)
	}
	var spent int64
	for _, b := range cheapestFirst(m.Stamps) {
		switch {
		case b.name() == virtualEnv:
			p.hasVirtualEnv = true
		case spent+b.cost > freshBudget:
			p.large = append(p.large, b)
		default:
			p.small, spent = append(p.small, b), spent+b.cost
		}
	}
	p.exposed = hadSetup || p.hasVirtualEnv || slices.ContainsFunc(m.Stamps, p.isLinked)
	var err error
	p.stamps, err = listTree(files, ".")
	return p, err
}

func (p *Prepared) isLinked(s stamp) bool { return s.Size >= p.linkedFrom }

// leastLinkedSize leaves as many of the smallest files private as fit in privateBudget.
func leastLinkedSize(stamps []stamp) int64 {
	var sizes []int64
	for _, s := range stamps {
		if !bytes.HasPrefix(s.Name, []byte(virtualEnv+"/")) {
			sizes = append(sizes, s.Size)
		}
	}
	slices.Sort(sizes)
	var total int64
	for _, size := range sizes {
		if total += size; total > privateBudget {
			return size
		}
	}
	return privateBudget + 1
}

func cheapestFirst(stamps []stamp) (branches []branch) {
	for _, s := range stamps {
		if !bytes.ContainsRune(s.Name, '/') || branches == nil {
			branches = append(branches, branch{})
		}
		last := &branches[len(branches)-1]
		last.stamps, last.cost = append(last.stamps, s), last.cost+fileCost+s.Size
	}
	slices.SortStableFunc(branches, func(a, b branch) int { return cmp.Compare(a.cost, b.cost) })
	return branches
}

// seemsIntact checks all but the inside of large folders, which may be vast.
func (p *Prepared) seemsIntact() bool {
	for _, b := range p.small {
		if !(manifest{Stamps: b.stamps}).matches(p.files) {
			return false
		}
	}
	return !p.spoilt.Load() && !slices.ContainsFunc(p.large, func(b branch) bool { return !b.stamps[0].matches(p.files) })
}

// Dir returns the folder that holds the files, or "" if there are none.
func (p *Prepared) Dir() string { return p.files }

// PathPrefix returns the absolute path of .venv/bin, or "" if there is none.
func (p *Prepared) PathPrefix() string { return p.pathPrefix }

func (p *Prepared) populate(workDir string, placeLarge func(branch) error) (err error) {
	for i := 0; i < len(p.small) && err == nil; i++ {
		err = p.copyBranch(p.small[i], workDir)
	}
	for i := 0; i < len(p.large) && err == nil; i++ {
		err = placeLarge(p.large[i])
	}
	if err == nil && p.hasVirtualEnv {
		err = os.Symlink(filepath.Join(p.files, virtualEnv), filepath.Join(workDir, virtualEnv))
	}
	if err != nil {
		p.spoilt.Store(os.IsNotExist(err)) // A cleaner of old files has been here.
		return fmt.Errorf("filling the working folder: %w", err)
	}
	return nil
}

func (p *Prepared) copyBranch(b branch, workDir string) error {
	for _, s := range b.stamps {
		from, to := filepath.Join(p.files, string(s.Name)), filepath.Join(workDir, string(s.Name))
		if p.isLinked(s) && os.Link(from, to) == nil { // Another disk needs a copy after all.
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
	return copyFile(from, to, mode)
}

func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	// A process forked meanwhile would hold the copy open for writing, and running it would fail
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
