package cache

import (
	"context"
	"hash/crc32"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// link keeps the middle of a file in a cache.
func link(t *testing.T, c *Cache) (path string) {
	path = filepath.Join(t.TempDir(), "output")
	check(t, os.WriteFile(path, []byte("[body]"), 0o600))
	check(t, c.Link(key(1), Metadata{Digest: "d"}, path, []Extent{{Offset: 1, Size: 4, Checksum: crc32.Checksum([]byte("body"), crc32.MakeTable(crc32.Castagnoli))}}))
	return path
}

func TestALinkedEntryOutlastsItsFileAndIsChecked(t *testing.T) {
	holder := New(t.TempDir(), 0, nil)
	server := httptest.NewServer(holder.Handler())
	defer server.Close()
	peer := New(t.TempDir(), 0, &Peers{Self: "self", List: func(context.Context) []string { return []string{server.URL} }})
	for _, reader := range []*Cache{peer, holder} {
		check(t, os.Remove(link(t, holder.Checkpoint("out"))))
		if body, err := get(t, reader.Checkpoint("out"), key(1)); body != "body" || err != nil {
			t.Errorf("got %q, %v", body, err)
		}
		if _, err := get(t, reader.Checkpoint("another"), key(1)); err == nil {
			t.Error("another output has it too")
		}
		check(t, os.WriteFile(link(t, holder.Checkpoint("out")), []byte("[bodY]"), 0o600))
		if _, err := get(t, reader.Checkpoint("out"), key(1)); err == nil {
			t.Error("a damaged body was accepted")
		}
	}
}

func TestProgressLastsUntilItsOutputIsNextRun(t *testing.T) {
	c := New(t.TempDir(), 1, nil)
	age := func(days time.Duration) error {
		return os.Chtimes(c.Checkpoint("out").Folder(), time.Time{}, time.Now().Add(-days*24*time.Hour))
	}
	for name, test := range map[string]struct {
		event func() error
		kept  bool
	}{
		"the same job":       {func() error { return c.BeginRun("out", "failed", false) }, true},
		"a resumed run":      {func() error { return c.BeginRun("out", "next", true) }, true},
		"another output":     {func() error { return c.BeginRun("other", "next", false) }, true},
		"another job's end":  {func() error { return c.EndRun("out", "earlier", func() {}) }, true},
		"six days":           {func() error { check(t, age(6)); return c.Trim() }, true},
		"eight days":         {func() error { check(t, age(8)); return c.BeginRun("out", "next", true) }, false},
		"a plain run":        {func() error { return c.BeginRun("out", "next", false) }, false},
		"its own success":    {func() error { return c.EndRun("out", "failed", func() {}) }, false},
		"clearing the cache": {func() error { _, err := c.Clear(); return err }, false},
	} {
		check(t, c.BeginRun("out", "failed", false))
		link(t, c.Checkpoint("out"))
		check(t, test.event())
		_, err := get(t, c.Checkpoint("out"), key(1))
		usage, usageErr := c.Usage()
		if (err == nil) != test.kept || (usage.CheckpointEntries == 1) != test.kept || usage.Entries != 0 || usageErr != nil {
			t.Errorf("after %s: %v, %+v, %v", name, err, usage, usageErr)
		}
	}
}

func TestTheStoredFormOfProgress(t *testing.T) {
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS("testdata/progress-1")))
	checkpoint := New(folder, 0, nil).Checkpoint("/reports/hits")
	if body, err := get(t, checkpoint, key(1)); body != "body" || err != nil || checkpoint.job() != "a-job" {
		t.Errorf("the fixture holds %q, %v, of job %q", body, err, checkpoint.job())
	}
}
