package cache

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"sluice/internal/plan"
)

// sharedOutput returns an output, and the name of a checkpoint beside it.
func sharedOutput(t *testing.T) (output, name string) {
	output = filepath.Join(t.TempDir(), "out")
	return output, plan.BesideOutput + output
}

func TestACheckpointBesideTheOutputIsFoundFromOtherMachines(t *testing.T) {
	output, name := sharedOutput(t)
	first, other := New(t.TempDir(), 0, nil), New(t.TempDir(), 0, nil)
	check(t, first.BeginRun(output, "on one machine", false))
	check(t, first.Checkpoint(output).Put(key(2), Metadata{}, Body{}))
	check(t, first.BeginRun(name, "failed", true))
	link(t, first.Checkpoint(name))

	check(t, other.BeginRun(name, "next", true))
	for _, checkpoint := range []*Cache{other.Checkpoint(name), first.Checkpoint(output)} {
		if held := checkpoint.Find(t.Context(), key(1), key(2)); len(held) != 2 {
			t.Errorf("%s holds %v", checkpoint.Folder(), held)
		}
	}
}

func TestACheckpointBesideTheOutputGoesLikeAnyOther(t *testing.T) {
	for event, test := range map[string]struct {
		happen  func(c *Cache, output, name string) error
		entries int
		folder  bool
	}{
		"a plain run":             {func(c *Cache, _, name string) error { return c.BeginRun(name, "next", false) }, 0, true},
		"a run on one machine":    {func(c *Cache, output, _ string) error { return c.BeginRun(output, "next", false) }, 0, true},
		"another job's end":       {func(c *Cache, _, name string) error { return c.EndRun(name, "earlier", func() {}) }, 1, true},
		"another job's full disk": {func(c *Cache, _, _ string) error { _, err := c.ClearCheckpointsForSpace("other"); return err }, 1, true},
		"its own full disk":       {func(c *Cache, _, name string) error { _, err := c.ClearCheckpointsForSpace(name); return err }, 0, false},
		"clearing the cache":      {func(c *Cache, _, _ string) error { _, err := c.Clear(); return err }, 0, false},
		"its own success, and then a slow executor's entry": {func(c *Cache, _, name string) error {
			err := c.EndRun(name, "failed", func() {})
			_ = c.Checkpoint(name).Put(key(2), Metadata{}, Body{})
			return err
		}, 0, false},
		"eight days": {func(c *Cache, _, name string) error {
			check(t, os.Chtimes(c.Checkpoint(name).Folder(), time.Time{}, time.Now().Add(-8*24*time.Hour)))
			return c.Trim()
		}, 0, false},
	} {
		output, name := sharedOutput(t)
		c := New(t.TempDir(), 0, nil)
		check(t, c.BeginRun(name, "failed", false))
		link(t, c.Checkpoint(name))
		check(t, test.happen(c, output, name))
		usage, err := c.Usage()
		beside, _ := os.ReadDir(filepath.Dir(output))
		links, _ := os.ReadDir(filepath.Join(c.Folder(), checkpointFolder))
		if err != nil || usage.CheckpointEntries != test.entries || (len(beside) == 1) != test.folder || len(links) != len(beside) {
			t.Errorf("after %s: %+v, %v; beside the output %v; in the cache %v", event, usage, err, beside, links)
		}
	}
}

func TestExecutorsThatBeginARunTogetherKeepEachOthersTasks(t *testing.T) {
	const executors = 8
	home := t.TempDir()
	output, beside := sharedOutput(t)
	for _, name := range []string{output, beside} {
		for _, job := range []string{"first", "second", "third"} {
			var all sync.WaitGroup
			for i := range executors {
				all.Go(func() {
					c := New(home, 0, nil)
					if err := c.BeginRun(name, name+job, false); err != nil {
						t.Error(err)
					} else if err := c.Checkpoint(name).Put(key(i), Metadata{}, Body{}); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			if usage, _ := New(home, 0, nil).Usage(); usage.CheckpointEntries != executors {
				t.Errorf("the %s run of %s kept %d tasks", job, name, usage.CheckpointEntries)
			}
		}
	}
}
