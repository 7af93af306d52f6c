package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/zeebo/xxh3"

	"sluice/executor/workdir"
	"sluice/internal/plan"
)

// A sideCache holds one copy of each side on each disk where a Host's attempts need it. The zero
// value is empty.
type sideCache struct {
	mu     sync.Mutex
	copies map[sideContent]*sideCopy
	// latest is the copy that each of a job's sides last stood for, which keeps it between attempts.
	// A later round's takes its place.
	latest map[sideOnDisk]*sideCopy
	made   int
}

type sideContent struct {
	job, root string
	files     xxh3.Uint128
	raw       bool
}

type sideUse struct {
	job         string
	stage, side int
}

type sideOnDisk struct {
	sideUse
	root string
}

// borrow gives the copy of a side's files under root, which may not have been fetched yet.
func (c *sideCache) borrow(use sideUse, files []plan.SideFile, raw bool, root string) (*sideCopy, error) {
	text, err := json.Marshal(files)
	if err != nil {
		return nil, err
	}
	content := sideContent{use.job, root, xxh3.Hash128(text), raw}
	c.mu.Lock()
	if c.copies == nil {
		c.copies, c.latest = map[sideContent]*sideCopy{}, map[sideOnDisk]*sideCopy{}
	}
	side := c.copies[content]
	if side == nil || side.spoilt.Load() {
		c.made++
		side = newSideCopy(content, files, filepath.Join(root, fmt.Sprintf("_side-%d", c.made)))
		c.copies[content] = side
	}
	replaced := c.latest[sideOnDisk{use, root}]
	c.latest[sideOnDisk{use, root}], side.holders = side, side.holders+2
	c.mu.Unlock()
	if replaced != nil {
		c.giveBack(replaced)
	}
	return side, nil
}

func (c *sideCache) giveBack(side *sideCopy) {
	c.mu.Lock()
	side.holders--
	unused := side.holders == 0
	if unused && c.copies[side.content] == side {
		delete(c.copies, side.content)
	}
	c.mu.Unlock()
	if unused {
		_ = workdir.RemoveAll(side.dir) // What is left goes with the whole folder.
	}
}

// DropSides deletes the Host's copies of a job's sides, each as soon as no attempt is using it.
func (h *Runner) DropSides(jobID string) {
	for _, side := range takeOut(&h.sides.mu, &h.sides.latest, func(use sideOnDisk) bool { return use.job == jobID }) {
		h.sides.giveBack(side)
	}
}

// withSides runs work with the stage's sides in the working folder.
func (r *runningAttempt) withSides(ctx context.Context, work func() error) (err error) {
	for i, planned := range r.stage.Sides {
		if shuffle := r.stage.Shuffle; shuffle != nil && shuffle.Total != nil && shuffle.Total.Sample == planned.Name {
			continue
		}
		side, failed := r.runner.sides.borrow(sideUse{r.Job, r.Stage, i}, r.Layout.Sides[i], planned.Raw, workRoot(r.runner.diskOf(r.dir)))
		if failed != nil {
			return failed
		}
		defer r.runner.sides.giveBack(side)
		if err := side.fetch(ctx); err != nil {
			return fmt.Errorf("side %s: %w", planned.Name, err)
		}
		if err := side.checkLineTools(planned, r.stage); err != nil {
			return err
		}
		dir := filepath.Join(r.dir.work(), planned.Name)
		if err := side.place(dir, r.Plan.Sandbox); errors.Is(err, os.ErrExist) {
			return errSideNameTaken(planned.Name)
		} else if err != nil {
			return fmt.Errorf("put side %s in place: %w", planned.Name, err)
		}
		defer func() {
			if changed := side.check(dir); err == nil {
				err = changed
			}
		}()
	}
	if err := r.checkTableEncodings(ctx); err != nil {
		return err
	}
	return work()
}
