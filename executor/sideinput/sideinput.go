// Package sideinput puts a stage's side inputs into an attempt's working folder.
//
// A Cache downloads each side input once per job and disk, and normalizes its text files to UTF-8
// with LF. Cache.With hard-links those files into the working folder while the attempt runs, and
// fails the attempt if it modified them, or if its commands would misread a table's encoding.
package sideinput

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/zeebo/xxh3"

	"sluice/executor/assignment"
	"sluice/executor/workdir"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Cache holds one job's side inputs on one machine. The zero value is empty, and it is safe for
// concurrent use.
type Cache struct {
	mu     sync.Mutex
	copies map[contentKey]*localCopy
	// latest holds a reference to the copy that each side input used last, which keeps the copy
	// between attempts. The next round of a loop replaces it.
	latest map[sideKey]*localCopy
}

// A contentKey identifies a copy, so that stages with the same side input share it.
type contentKey struct {
	root  string
	files xxh3.Uint128
	raw   bool
}

// A sideKey identifies one side input of one stage, on one disk.
type sideKey struct {
	root        string
	stage, side int
}

// With calls work with the attempt's side inputs in workDir. It keeps the shared copies under root,
// which should be on the same disk.
func (c *Cache) With(ctx context.Context, a *assignment.Loaded, root, workDir string, work func() error) (err error) {
	copies := map[string]*localCopy{}
	for i, planned := range a.VisibleSides {
		side := c.acquire(sideKey{root, a.Stage, i}, a.Layout.Sides[i], planned.Raw)
		defer c.release(side)
		if err := side.fetch(ctx); err != nil {
			return fmt.Errorf("side %s: %w", planned.Name, err)
		}
		copies[planned.Name] = side
		dir := filepath.Join(workDir, planned.Name)
		if err := side.link(dir, a.Plan.Sandbox); errors.Is(err, os.ErrExist) {
			return fault.New(fault.Final, "setup made a file or folder called %s, which is also a side input's name; rename one", planned.Name)
		} else if err != nil {
			return fmt.Errorf("put side %s in place: %w", planned.Name, err)
		}
		defer func() { err = cmp.Or(err, side.checkUnchanged(dir)) }()
	}
	if err := checkTableEncodings(ctx, a, workDir, copies); err != nil {
		return err
	}
	return work()
}

// acquire returns a reference to the copy of some files, which may not have been fetched yet.
func (c *Cache) acquire(key sideKey, files []plan.SideFile, raw bool) *localCopy {
	text, _ := json.Marshal(files) // Plain data always marshals.
	content := contentKey{key.root, xxh3.Hash128(text), raw}
	c.mu.Lock()
	if c.copies == nil {
		c.copies, c.latest = map[contentKey]*localCopy{}, map[sideKey]*localCopy{}
	}
	side := c.copies[content]
	if side == nil || side.modified.Load() {
		side = &localCopy{content: content, files: files, dir: filepath.Join(key.root, "_side-"+rand.Text()[:10]), fetching: make(chan struct{}, 1)}
		c.copies[content] = side
	}
	replaced := c.latest[key]
	c.latest[key] = side
	side.refs += 2 // One reference is the caller's, and the other is that of c.latest.
	c.mu.Unlock()
	if replaced != nil {
		c.release(replaced)
	}
	return side
}

func (c *Cache) release(side *localCopy) {
	c.mu.Lock()
	side.refs--
	unused := side.refs == 0
	if unused && c.copies[side.content] == side {
		delete(c.copies, side.content)
	}
	c.mu.Unlock()
	if unused {
		_ = workdir.RemoveAll(side.dir) // The executor deletes leftovers when it exits.
	}
}

// Clear deletes each copy as soon as no attempt is using it.
func (c *Cache) Clear() {
	c.mu.Lock()
	latest := maps.Clone(c.latest)
	clear(c.latest)
	c.mu.Unlock()
	for _, side := range latest {
		c.release(side)
	}
}
