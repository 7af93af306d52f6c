package output

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/internal/plan"
	"sluice/internal/storage/storagetest"
)

const fileManifest = ".out.sluice.json"

// publishedFile checks that any file is whole and matches the manifest in force, and returns its job.
func (c *scenario) publishedFile() string {
	c.Helper()
	text, exists := c.Contents(c.T, ".")["out"]
	if !exists {
		return ""
	}
	m, _, err := readFileManifest(c.Context, c.Store, c.At("out"))
	if err != nil || text != partText(m.Job, 0) {
		c.Fatalf("the file holds %q, but its manifest is of job %q: %v", text, m.Job, err)
	}
	return m.Job
}

func (c *scenario) wantOnlyFile(job string) {
	c.Helper()
	names := slices.Sorted(maps.Keys(c.Contents(c.T, ".")))
	if got := c.publishedFile(); got != job || !slices.Equal(names, []string{fileManifest, "out"}) {
		c.Fatalf("the file is of job %q, want %q, among %q", got, job, names)
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}

func TestASingleFileSurvivesACrashAtEachStep(t *testing.T) {
	skipIfShort(t)
	for _, then := range []string{"first run, next job", "replace, next job", "replace, resume"} {
		t.Run(then, func(t *testing.T) {
			atEachStep(t, func(c *scenario, step int) bool {
				c.output.SingleFile = true
				if strings.HasPrefix(then, "replace") {
					c.run("old", 1)
				}
				s, parts := c.stage("new", 1)
				files := c.crashAt(step)
				s.use(files)
				err := s.Commit(c.Context, parts, nil)
				_ = s.Release()
				if got := c.publishedFile(); err == nil && got != "new" {
					c.Errorf("Commit succeeded, but the file is of job %q", got)
				}
				want := "next"
				if strings.HasSuffix(then, "resume") {
					want = "new"
					s, err = c.claim("new", 2).Resume(c.Context)
					must(c.T, err)
				} else {
					s, parts = c.stage("next", 1)
				}
				if c.publishedFile() == "" && strings.HasPrefix(then, "replace") {
					c.Error("the old file was not put back")
				}
				must(c.T, s.Commit(c.Context, parts, nil))
				c.wantOnlyFile(want)
				return files.steps >= step
			})
		})
	}
}

func TestAPausedCoordinatorDoesNotHarmALaterFile(t *testing.T) {
	skipIfShort(t)
	atEachStep(t, func(c *scenario, step int) (reached bool) {
		c.output.SingleFile = true
		c.run("old", 1)
		paused, parts := c.stage("new", 1)
		paused.use(c.hook(func(n int) error {
			if n == step {
				var pause sync.WaitGroup
				pause.Go(func() {
					standby, err := c.claim("new", 2).Resume(c.Context)
					must(c.T, err)
					must(c.T, standby.Commit(c.Context, parts, nil))
					c.run("later", 1)
					reached = true
				})
				pause.Wait()
			}
			return nil
		}))
		if err := paused.Commit(c.Context, parts, nil); err != nil && !errors.Is(err, errFenced) {
			c.Errorf("the fenced commit gave %v", err)
		}
		_ = paused.Abort()
		c.wantOnlyFile(map[bool]string{false: "new", true: "later"}[reached])
		return reached
	})
}

func TestIfExistsForASingleFile(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	overwrite := func(c *scenario, text string) {
		must(c.T, c.Store.Remove(c.Context, c.At("out")))
		c.Put(c.T, "out", text)
	}
	const foreign, edited, folder = "no job's manifest lists it", "has changed since", "is a folder"
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		for name, test := range map[string]struct {
			prepare func(*scenario)
			// want holds a part of the error for fail, skip and replace, or "" if the job runs.
			want [3]string
		}{
			"finished":       {func(c *scenario) { c.run("old", 1) }, [3]string{"already exists", ErrSkipped.Error(), ""}},
			"removed":        {func(c *scenario) { c.run("old", 1); must(c.T, c.Store.Remove(c.Context, c.At("out"))) }, [3]string{}},
			"foreign":        {func(c *scenario) { c.Put(c.T, "out", "mine") }, [3]string{foreign, foreign, foreign}},
			"foreign, empty": {func(c *scenario) { c.Put(c.T, "out", "") }, [3]string{foreign, foreign, foreign}},
			"edited":         {func(c *scenario) { c.run("old", 1); overwrite(c, "mine") }, [3]string{edited, edited, edited}},
			"same size":      {func(c *scenario) { c.run("old", 1); overwrite(c, partText("own", 0)) }, [3]string{edited, edited, edited}},
			"folder":         {func(c *scenario) { c.Put(c.T, "out/a", "mine") }, [3]string{folder, folder, folder}},
		} {
			for i, policy := range []plan.IfExists{plan.Fail, plan.Skip, plan.Replace} {
				c := newScenario(t, newFixture)
				c.output.SingleFile = true
				test.prepare(c)
				before := c.Contents(t, ".")
				c.output.IfExists = policy
				if test.want[i] == "" {
					c.run("new", 1)
					c.wantOnlyFile("new")
					continue
				}
				_, err := c.claim("new", 1).Begin(c.Context)
				if storagetest.WantError(t, err, test.want[i]); !maps.Equal(c.Contents(t, "."), before) {
					t.Errorf("%s under %q: the files changed", name, policy)
				}
			}
		}
	})
}

func TestAFileThatAppearsDuringTheJobIsKept(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		c := newScenario(t, newFixture)
		c.output.SingleFile = true
		s, parts := c.stage("new", 1)
		c.Put(t, "out", "mine")
		storagetest.WantError(t, s.Commit(c.Context, parts, nil), "not replaced")
		must(t, s.Abort())
		if got := c.Contents(t, "."); !maps.Equal(got, map[string]string{"out": "mine"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAReplacedFileStaysPrivate(t *testing.T) {
	c := newScenario(t, storagetest.Local)
	c.output.SingleFile = true
	c.run("old", 1)
	must(t, os.Chmod(c.At("out"), 0o640))
	s, parts := c.stage("new", 1)
	staging, err := os.Stat(s.Location())
	must(t, err)
	must(t, s.Commit(c.Context, parts, nil))
	if file, manifest := c.Stat(t, "out").Mode, c.Stat(t, fileManifest).Mode; file != 0o640 || manifest != 0o640 || staging.Mode().Perm()&0o757 != 0o750 {
		t.Errorf("the file has mode %o, its manifest %o and the staging folder %o", file, manifest, staging.Mode().Perm())
	}
}

func TestAStoredFileManifestOpens(t *testing.T) {
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("testdata/file-v1")))
	p, err := OpenPublishedFile(t.Context(), folder+"/report.csv")
	if err != nil || p == nil {
		t.Fatal(p, err)
	}
	must(t, p.Verify(t.Context()))
}

func TestASkippedRecordIsOneEntryOfTheManifest(t *testing.T) {
	got := skippedRecords([]byte("r.fastq\t309\t@r77\nACGT\n+\nIIII\na.log\t2\tcaf\xe9\na.log\t3\t\n"))
	if want := []string{"r.fastq\t309\t@r77\nACGT\n+\nIIII", "a.log\t2\tcaf\\xe9", "a.log\t3\t"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
