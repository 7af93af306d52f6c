package workdir

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/internal/fault"
)

// A CopyPool fills working folders with a bundle's files, so that each attempt sees them as they were shipped,
// whatever other attempts do. A large copy that an attempt leaves unchanged is kept for the next attempt. A
// CopyPool is safe for concurrent use.
type CopyPool struct {
	prepared *Prepared
	// dir holds the idle copies, and is on the same disk as the working folders.
	dir string

	mu     sync.Mutex
	idle   map[string][]privateCopy // By the subtree's name.
	made   int
	closed bool
}

// A privateCopy is a copy of a subtree that one attempt uses at a time.
type privateCopy struct {
	path   string
	states []fileState
}

// NewCopyPool returns a pool that keeps its idle copies in dir, which it creates on first use.
func NewCopyPool(prepared *Prepared, dir string) *CopyPool {
	return &CopyPool{prepared: prepared, dir: dir, idle: map[string][]privateCopy{}}
}

// Populate puts the files into workDir, which must exist. Call release once no command runs there. Release fails
// if a file that attempts share has changed, since this attempt may have read it.
func (p *CopyPool) Populate(workDir string) (release func() error, err error) {
	var copies []privateCopy
	err = p.prepared.populate(workDir, func(b subtree) error {
		placed, err := p.place(b, workDir)
		copies = append(copies, placed)
		return err
	})
	return func() error {
		for _, returned := range copies {
			p.keepIfUnchanged(returned)
		}
		return p.prepared.CheckShared()
	}, err
}

func (p *CopyPool) place(b subtree, workDir string) (placed privateCopy, err error) {
	placed.path = filepath.Join(workDir, b.name())
	if spare, found := p.takeIdle(b.name()); found && os.Rename(spare.path, placed.path) == nil {
		placed.states = spare.states
		return placed, nil
	}
	if err := p.prepared.copySubtree(b, workDir); err != nil {
		return placed, err
	}
	// Give each copy its original's older time, so that a write is detected even within one tick of the file
	// system's clock.
	for _, file := range b.states {
		if file.Mode.IsRegular() && err == nil {
			err = os.Chtimes(filepath.Join(workDir, string(file.Name)), time.Time{}, time.Unix(0, file.Modified))
		}
	}
	var listErr error
	placed.states, listErr = listTree(workDir, b.name())
	return placed, errors.Join(err, listErr)
}

func (p *CopyPool) takeIdle(name string) (spare privateCopy, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	spares := p.idle[name]
	if len(spares) == 0 {
		return spare, false
	}
	p.idle[name] = spares[:len(spares)-1]
	return spares[len(spares)-1], true
}

// keepIfUnchanged moves a copy back into the pool. A modified one stays, and is deleted with its working folder.
func (p *CopyPool) keepIfUnchanged(returned privateCopy) {
	workDir, name := filepath.Split(returned.path)
	if now, err := listTree(workDir, name); err != nil || firstDifference(returned.states, now) != "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made++
	kept := privateCopy{filepath.Join(p.dir, strconv.Itoa(p.made)), returned.states}
	if !p.closed && os.MkdirAll(p.dir, 0o700) == nil && os.Rename(returned.path, kept.path) == nil {
		p.idle[name] = append(p.idle[name], kept)
	}
}

// Close deletes the idle copies. Copies that are released later are not kept.
func (p *CopyPool) Close() error {
	p.mu.Lock()
	p.closed, p.idle = true, nil
	p.mu.Unlock()
	return RemoveAll(p.dir)
}

// CheckShared fails if a file in the cache has changed, and makes the next Prepare rebuild the entry. Read-only
// modes are not enough: root ignores them, and anyone can add a file.
func (p *Prepared) CheckShared() error {
	if !p.exposed {
		return nil
	}
	now, err := listTree(p.files, ".")
	name := firstDifference(p.states, now)
	if err == nil && name == "" {
		return nil
	}
	p.modified.Store(true)
	if name == "" {
		return err
	}
	changed := fault.New(fault.Failed, "%s was changed while the task ran, but tasks share that file", name)
	changed.Next = "make the change in setup, or have the command work on a copy"
	return changed
}

// firstDifference returns the name of the first file that differs between two listings of a tree, or "".
func firstDifference(before, now []fileState) string {
	for i := range max(len(before), len(now)) {
		switch {
		case i < len(before) && i < len(now) && now[i].equals(before[i]):
		case i == len(before), i < len(now) && !slices.ContainsFunc(before, func(old fileState) bool { return bytes.Equal(old.Name, now[i].Name) }):
			return string(now[i].Name) // Added.
		default:
			return string(before[i].Name) // Changed or removed.
		}
	}
	return ""
}
