package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Each attempt gets its own copy of as much as takes a few milliseconds to copy.
const (
	copyBudget = 4 << 20
	// fileCost is the bytes that could be copied in the time that it takes to make a file.
	fileCost    = 32 << 10
	virtualEnv  = ".venv"
	virtualPath = virtualEnv + "/bin"
)

// Prepared is a bundle that is unpacked and set up. It is safe for concurrent use.
type Prepared struct {
	files string
	// copied are made anew in each working folder. linked are the top-level files and folders for
	// which the budget had no room, and which all attempts share.
	copied, linked []stamp
	pathPrefix     string
}

// A branch is a top-level file or folder, with all that it holds.
type branch struct {
	stamps []stamp
	cost   int64
}

func newPrepared(files string, m manifest) *Prepared {
	p := &Prepared{files: files}
	if info, err := os.Stat(filepath.Join(files, virtualPath)); err == nil && info.IsDir() {
		p.pathPrefix = filepath.Join(files, virtualPath)
	}
	var spent int64
	for _, b := range cheapestFirst(m.Stamps) {
		if top := b.stamps[0]; spent+b.cost > copyBudget || string(top.Name) == virtualEnv {
			p.linked = append(p.linked, top)
		} else {
			p.copied, spent = append(p.copied, b.stamps...), spent+b.cost
		}
	}
	return p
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

// seemsIntact checks all but the inside of shared folders, which may be vast.
func (p *Prepared) seemsIntact() bool {
	return manifest{Stamps: p.copied}.matches(p.files) && manifest{Stamps: p.linked}.matches(p.files)
}

// PathPrefix returns the absolute path of .venv/bin, or "" if there is none.
func (p *Prepared) PathPrefix() string { return p.pathPrefix }

// Populate puts the files into workDir, which exists. Small files and folders are copies; the rest
// are symbolic links into the cache, whose files are read-only.
func (p *Prepared) Populate(workDir string) error {
	for _, s := range p.copied {
		if err := duplicate(filepath.Join(p.files, string(s.Name)), filepath.Join(workDir, string(s.Name)), s.Mode); err != nil {
			return fmt.Errorf("filling the working folder: %w", err)
		}
	}
	for _, s := range p.linked {
		if err := os.Symlink(filepath.Join(p.files, string(s.Name)), filepath.Join(workDir, string(s.Name))); err != nil {
			return fmt.Errorf("filling the working folder: %w", err)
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
	return fill(file, source, mode)
}
