package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/internal/fault"
)

// A CopyPool fills working folders with a bundle's files, so that each attempt sees them as they were
// shipped, whatever the attempts before it and beside it do. A large copy that an attempt has left
// unchanged is kept for the next. A Stock is safe for concurrent use.
type CopyPool struct {
	prepared *Prepared
	// dir holds the idle copies, and is on the same disk as the working folders.
	dir string

	mu     sync.Mutex
	idle   map[string][]privateCopy // By the branch's name.
	made   int
	closed bool
}

// A privateCopy is a branch that one attempt at a time has to itself.
type privateCopy struct {
	path   string
	stamps []stamp
}

// NewCopyPool returns one that keeps its copies in dir, which it makes when it is first needed.
func NewCopyPool(prepared *Prepared, dir string) *CopyPool {
	return &CopyPool{prepared: prepared, dir: dir, idle: map[string][]privateCopy{}}
}

// Populate puts the files into workDir, which exists. Call takeBack once no command runs there. It
// fails if a file that attempts have to share has changed, since this attempt may have read it.
func (s *CopyPool) Populate(workDir string) (takeBack func() error, err error) {
	var lent []privateCopy
	err = s.prepared.populate(workDir, func(b branch) error {
		placed, err := s.place(b, workDir)
		lent = append(lent, placed)
		return err
	})
	return func() error {
		for _, returned := range lent {
			s.keepIfUnchanged(returned)
		}
		return s.prepared.CheckShared()
	}, err
}

func (s *CopyPool) place(b branch, workDir string) (placed privateCopy, err error) {
	placed.path = filepath.Join(workDir, b.name())
	if spare, found := s.takeIdle(b.name()); found && os.Rename(spare.path, placed.path) == nil {
		placed.stamps = spare.stamps
		return placed, nil
	}
	if err := s.prepared.copyBranch(b, workDir); err != nil {
		return placed, err
	}
	// With the time of its original, a copy shows even a write within the clock's last tick.
	for _, file := range b.stamps {
		if file.Mode.IsRegular() && err == nil {
			err = os.Chtimes(filepath.Join(workDir, string(file.Name)), time.Time{}, time.Unix(0, file.Modified))
		}
	}
	var listErr error
	placed.stamps, listErr = listTree(workDir, b.name())
	return placed, errors.Join(err, listErr)
}

func (s *CopyPool) takeIdle(name string) (spare privateCopy, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spares := s.idle[name]
	if len(spares) == 0 {
		return spare, false
	}
	s.idle[name] = spares[:len(spares)-1]
	return spares[len(spares)-1], true
}

// keepIfUnchanged leaves any other copy to go with its working folder.
func (s *CopyPool) keepIfUnchanged(returned privateCopy) {
	workDir, name := filepath.Split(returned.path)
	if now, err := listTree(workDir, name); err != nil || firstDifference(returned.stamps, now) != "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made++
	kept := privateCopy{filepath.Join(s.dir, strconv.Itoa(s.made)), returned.stamps}
	if !s.closed && os.MkdirAll(s.dir, 0o700) == nil && os.Rename(returned.path, kept.path) == nil {
		s.idle[name] = append(s.idle[name], kept)
	}
}

// Close deletes the idle copies, and keeps no more.
func (s *CopyPool) Close() error {
	s.mu.Lock()
	s.closed, s.idle = true, nil
	s.mu.Unlock()
	return RemoveAll(s.dir)
}

// CheckShared has the cache made afresh if it has changed. File modes do not stop root from writing,
// nor anyone from adding a file.
func (p *Prepared) CheckShared() error {
	if !p.exposed {
		return nil
	}
	now, err := listTree(p.files, ".")
	name := firstDifference(p.stamps, now)
	if err == nil && name == "" {
		return nil
	}
	p.spoilt.Store(true)
	if name == "" {
		return err
	}
	changed := fault.New(fault.Failed, "%s was changed while the task ran, but tasks share that file", name)
	changed.Next = "make the change in setup, or have the command work on a copy"
	return changed
}

// firstDifference names a file that one listing of a tree has and the other lacks, or has in another state.
func firstDifference(before, now []stamp) string {
	for i, s := range now {
		if i < len(before) && s.equals(before[i]) {
			continue
		}
		wasThere := slices.ContainsFunc(before, func(old stamp) bool { return string(old.Name) == string(s.Name) })
		if wasThere && i < len(before) {
			return string(before[i].Name)
		}
		return string(s.Name)
	}
	if len(before) > len(now) {
		return string(before[len(now)].Name)
	}
	return ""
}
