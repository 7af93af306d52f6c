package output

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// crashInCommit leaves a job dead at a step of its commit.
func (c *scenario) crashInCommit(step int) (parts []plan.Part, reached bool) {
	s, parts := c.stage("new", 3)
	files := c.crashAt(step)
	s.use(files)
	_ = s.Commit(c.Context, parts, nil)
	_ = s.Release()
	c.published()
	return parts, files.steps >= step
}

func TestTenPartsReplacedByThreeWithACrashAtEachStep(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	atEachStep(t, func(c *scenario, step int) bool {
		c.run("old", 10)
		_, reached := c.crashInCommit(step)
		s, parts := c.stage("next", 2)
		if _, objects := c.Store.(storage.ObjectStore); c.published() == "" && !objects {
			c.Error("the last output was not put back")
		}
		must(c.T, s.Commit(c.Context, parts, nil))
		c.wantOnly("next")
		return reached
	})
}

func TestAFirstRunThatCrashedInCommitIsNoObstacle(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	atEachStep(t, func(c *scenario, step int) bool {
		c.output.IfExists = plan.Fail
		_, reached := c.crashInCommit(step)
		if c.published() == "" {
			c.run("next", 1)
			c.wantOnly("next")
		}
		return reached
	})
}

// Each successor gets one step further than the one before it, in what all of them left.
func TestCommitSurvivesCrashesDuringRecovery(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	atEachStep(t, func(c *scenario, step int) bool {
		c.run("old", 4)
		parts, reached := c.crashInCommit(step)
		for next, crashed := 1+step%3, true; crashed; next += 3 {
			files := c.crashAt(next)
			s, err := c.claim("new", uint64(next)).resume(c.Context, files.wrapped())
			if err == nil {
				err = s.Commit(c.Context, parts, nil)
				_ = s.Release()
			}
			if crashed = files.steps >= next; !crashed {
				must(c.T, err)
			}
			c.published()
		}
		c.wantOnly("new")
		return reached
	})
}

func TestAPausedCoordinatorDoesNoHarmWhenItWakes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, wakes := range []string{"before the commit", "after a later job"} {
		t.Run(wakes, func(t *testing.T) {
			atEachStep(t, func(c *scenario, step int) bool {
				c.run("old", 4)
				paused, parts := c.stage("new", 2)
				var standby *Staging
				want := "new"
				var pause sync.WaitGroup
				paused.use(c.hook(func(n int) error {
					if n == step {
						pause.Go(func() {
							var err error
							standby, err = c.claim("new", 2).Resume(c.Context)
							if must(c.T, err); wakes == "after a later job" {
								must(c.T, standby.Commit(c.Context, parts, nil))
								c.run("later", 4)
								want = "later"
							}
						})
						pause.Wait()
					}
					return nil
				}))
				if err := paused.Commit(c.Context, parts, nil); err != nil && !errors.Is(err, errFenced) {
					c.Errorf("the fenced commit gave %v", err)
				}
				_ = paused.Abort()
				if c.published(); standby != nil && want == "new" {
					must(c.T, standby.Commit(c.Context, parts, nil))
				}
				c.wantOnly(want)
				return standby != nil
			})
		})
	}
}

func TestWhoMayTakeAnOutput(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		c := newScenario(t, newFixture)
		first, parts := c.stage("job", 1)
		second, err := c.claim("job", 2).Resume(c.Context)
		must(t, err)
		if err := first.Abort(); !errors.Is(err, errFenced) {
			t.Errorf("the fenced abort gave %v", err)
		}
		if _, err := c.claim("job", 1).Resume(c.Context); !errors.Is(err, errFenced) {
			t.Errorf("an earlier epoch got %v", err)
		}
		_, err = c.claim("rival", 9).Begin(c.Context)
		wantFault(t, err, fault.Locked, fmt.Sprint("job job, process ", os.Getpid()))
		must(t, second.Commit(c.Context, parts, nil))
		c.wantOnly("job")

		away, _ := c.stage("away", 1)
		must(t, away.Release())
		rival, parts := c.stage("rival", 1)
		_, err = c.claim("away", 2).Resume(c.Context)
		wantFault(t, err, fault.Final, "another run is writing")
		must(t, rival.Commit(c.Context, parts, nil))
		_, err = c.claim("away", 2).Resume(c.Context)
		wantFault(t, err, fault.Final, "another run took the output")
		c.wantOnly("rival")
	})
}

func TestOneHolderWhileManyComeAndGo(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		c := newScenario(t, newFixture)
		var inside, entered atomic.Int32
		var runs sync.WaitGroup
		for run := range 4 {
			runs.Go(func() {
				for try := 0; entered.Load() < 6 && !t.Failed(); try++ {
					s, err := c.claim(fmt.Sprint(run, "-", try), 0).Begin(c.Context)
					if err != nil {
						if fault.From(err).Class != fault.Locked {
							t.Error(err)
						}
						continue
					}
					entered.Add(1)
					if inside.Add(1) != 1 || s.checkHeld(c.Context) != nil {
						t.Error("two runs hold the output")
					}
					inside.Add(-1)
					if err := s.Abort(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		runs.Wait()
	})
}

func TestTheReplacedOutputIsNeverTakenForTheResult(t *testing.T) {
	for step, reached := 1, true; reached; step++ {
		c := newScenario(t, storagetest.Local)
		c.run("old", 3)
		var parts []plan.Part
		parts, reached = c.crashInCommit(step)
		must(t, os.RemoveAll(c.output.Location))
		if s, err := c.claim("new", 2).Resume(c.Context); err == nil {
			_ = s.Commit(c.Context, parts, nil)
			must(t, s.Abort())
		}
		c.published()
	}
}

func TestIntermediatesAreReadDroppedAndPublishedUnderOtherNames(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		c := newScenario(t, newFixture)
		s, err := c.claim("job", 0).Begin(c.Context)
		must(t, err)
		job := &plan.Job{Stages: []plan.Stage{{}, {Repeat: &plan.Repeat{}}}, Output: c.output}
		var parts []plan.Part
		for stage := range job.Stages {
			attempt, err := NewStageAttempt(c.Context, job, stage, s.Location(), fmt.Sprint("attempt", stage))
			must(t, err)
			w, err := attempt.CreatePartIn("a b/é", stage)
			must(t, err)
			_, _ = fmt.Fprint(w, "stage ", stage)
			staged, err := attempt.Finish()
			must(t, err)
			var text strings.Builder
			file := StagedFile(s.Location(), staged[0])
			must(t, storage.Read(c.Context, &text, c.Store, file))
			if text.String() != fmt.Sprint("stage ", stage) || PartNameOf(s.Location(), file) != staged[0].Name {
				t.Errorf("%s holds %q", file.Location, &text)
			}
			parts = append(parts, staged...)
		}
		for range 2 {
			must(t, RemoveAttempts(c.Context, s.Location(), parts[:1]))
		}
		if _, err := c.Store.Stat(c.Context, StagedFile(s.Location(), parts[0]).Location); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("a dropped part gave %v", err)
		}
		parts[0] = parts[1]
		parts[0].Name = "round-00001/" + parts[0].Name
		must(t, s.Commit(c.Context, parts, nil))
		var text strings.Builder
		must(t, Print(c.Context, &text, c.output.Location))
		if got := c.Contents(t, "."); len(got) != 3 || got["out/round-00001/a b/é/part-00001"] != "stage 1" || text.String() != "stage 1stage 1" {
			t.Errorf("published %q, and printed %q", got, &text)
		}
	})
}

func TestAHoldersNameIsReadBack(t *testing.T) {
	got, ok := parseHolder("run1,00000000000000ff,7,4242,0123456789abcdef,web-1,job,with a comma")
	if want := (lockHolder{"job,with a comma", "web-1", 7, 4242, "0123456789abcdef"}); !ok || got != want {
		t.Errorf("got %+v", got)
	}
	if again, ok := parseHolder(got.newName()); !ok || again != got {
		t.Errorf("got %+v", again)
	}
}
