package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// A scenario is an output on some store, and the jobs that write it.
type scenario struct {
	*testing.T
	storagetest.Fixture
	output     plan.Output
	noExchange bool
}

func newScenario(t *testing.T, newFixture storagetest.Factory) *scenario {
	fixture := newFixture(t)
	return &scenario{T: t, Fixture: fixture, output: plan.Output{Location: fixture.At("out"), IfExists: plan.Replace}}
}

// atEachStep plays a scenario on each store for step 1, 2 and so on, until it says that there was no such step.
func atEachStep(t *testing.T, play func(c *scenario, step int) (reached bool)) {
	t.Parallel()
	sweep := func(t *testing.T, newFixture storagetest.Factory, noExchange bool) {
		t.Parallel()
		step := 0
		for reached := true; reached && !t.Failed(); {
			step++
			t.Run(fmt.Sprint(step), func(t *testing.T) {
				c := newScenario(t, newFixture)
				c.noExchange = noExchange
				reached = play(c, step)
			})
		}
		if t.Logf("%d steps", step-1); step < 5 {
			t.Error("too few steps")
		}
	}
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) { sweep(t, newFixture, false) })
	t.Run("no exchange", func(t *testing.T) { sweep(t, storagetest.Local, true) })
}

func (c *scenario) claim(job string, epoch uint64) Claim { return Claim{c.output, job, epoch} }

func (c *scenario) hook(before func(step int) error) *hooked {
	return &hooked{Store: c.Store, noExchange: c.noExchange, before: before}
}

// crashAt gives a store that fails from a step on, as if its process had died there.
func (c *scenario) crashAt(step int) *hooked {
	return c.hook(func(n int) error {
		if n >= step {
			return syscall.EIO
		}
		return nil
	})
}

func (s *Staging) use(files *hooked) {
	s.store = files.wrapped()
	s.objects, _ = s.store.(storage.ObjectStore)
}

// partText has one size for every job, so that only the bytes tell their parts apart.
func partText(job string, number int) string { return fmt.Sprintf("%-8s %d\n", job, number) }

// stage begins a job and stages its parts.
func (c *scenario) stage(job string, count int) (*Staging, []plan.Part) {
	c.Helper()
	s, err := c.claim(job, 1).Begin(c.Context)
	must(c.T, err)
	attempt, err := NewStageAttempt(c.Context, &plan.Job{Stages: make([]plan.Stage, 1), Output: c.output}, 0, s.Location(), "attempt")
	must(c.T, err)
	for i := range count {
		w, err := attempt.CreatePart(i)
		must(c.T, err)
		_, err = io.WriteString(w, partText(job, i))
		must(c.T, err)
		must(c.T, w.Close())
	}
	parts, err := attempt.Finish()
	must(c.T, err)
	return s, parts
}

func (c *scenario) run(job string, count int) {
	c.Helper()
	s, parts := c.stage(job, count)
	must(c.T, s.Commit(c.Context, parts, nil))
}

// published checks that any manifest matches its folder, and gives its job.
func (c *scenario) published() string {
	c.Helper()
	files := c.Contents(c.T, "out")
	text, finished := files[ManifestName]
	if !finished {
		if _, objects := c.Store.(storage.ObjectStore); !objects && len(files) > 0 {
			c.Fatalf("an output without a manifest: %q", files)
		}
		return ""
	}
	var m manifest
	must(c.T, json.Unmarshal([]byte(text), &m))
	for i, file := range m.Files {
		if files[file.Name] != partText(m.Job, i) || len(files) != len(m.Files)+1 {
			c.Fatalf("the manifest does not match its folder: %q", files)
		}
	}
	return m.Job
}

// wantOnly checks that a job's output is published, with no file beside it.
func (c *scenario) wantOnly(job string) {
	c.Helper()
	if got := c.published(); got != job {
		c.Fatalf("the output is that of job %q, want %q", got, job)
	}
	for name := range c.Contents(c.T, ".") {
		if !strings.HasPrefix(name, "out/") {
			c.Fatalf("%s was left behind", name)
		}
	}
}
