package retention

import (
	"slices"
	"testing"
	"time"

	"sluice/internal/data/output"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/storage/storagetest"
)

func day(n int) time.Time { return time.Date(2020, 1, n, 0, 0, 0, 0, time.UTC) }

func TestASweepRemovesOnlyWhatIsTheJobsOwnAndIdle(t *testing.T) {
	storagetest.OnEachStore(t, func(t *testing.T, newFixture storagetest.Factory) {
		f := newFixture(t)
		dated, err := template.NewParams().Expand("{{date:%d}}", template.Path)
		storagetest.Must(t, err)
		jobAt := func(name string, n int) *plan.Job {
			job, err := template.Bind(&plan.Job{Name: name, Output: plan.Output{Location: f.At("r") + "/" + dated, IfExists: plan.Replace, Keep: 48 * time.Hour}}, day(n))
			storagetest.Must(t, err)
			return job
		}
		begin := func(job *plan.Job, id string) *output.Staging {
			staging, err := output.Claim{Output: job.Output, Job: id}.Begin(f.Context)
			storagetest.Must(t, err)
			return staging
		}
		for n, name := range []string{1: "own", "other", "own", "own", "own", "own", "own"} {
			if n == 0 {
				continue
			}
			job := jobAt(name, n)
			staging := begin(job, "first")
			attempt, err := output.NewAttempt(f.Context, staging.Location(), "a", plan.Sink{})
			storagetest.Must(t, err)
			part, err := attempt.CreateNamed("part-00000")
			storagetest.Must(t, err)
			_, err = part.Write([]byte("line\n"))
			storagetest.Must(t, err)
			storagetest.Must(t, part.Close())
			parts, err := attempt.Finish()
			storagetest.Must(t, err)
			staging.Series = SeriesOf(job)
			storagetest.Must(t, staging.Commit(f.Context, parts, nil))
		}
		f.Put(t, "r/03/foreign", "mine")
		writing := begin(jobAt("own", 4), "second")
		defer func() { _ = writing.Abort() }()

		job, want := jobAt("own", 7), []string{f.At("r/01"), f.At("r/05")}
		if listed, _ := Expired(f.Context, job, day(30)); !slices.Equal(listed, want) {
			t.Errorf("would remove %q", listed)
		}
		if listed, _ := Expired(f.Context, job, day(4)); !slices.Equal(listed, want[:1]) {
			t.Errorf("before the run's time, would remove %q", listed)
		}
		if removed, warnings := Sweep(f.Context, job, "sweeper", day(30)); !slices.Equal(removed, want) || len(warnings) != 1 {
			t.Errorf("removed %q, with the warnings %q", removed, warnings)
		}
		for _, name := range []string{"01", "05", ".01.sluice", ".05.sluice"} {
			if left := f.Contents(t, "r/"+name); len(left) > 0 {
				t.Errorf("%s still holds %q", name, left)
			}
		}
		for _, name := range []string{"02", "03", "04", "06", "07"} {
			f.WantContent(t, "r/"+name+"/part-00000", "line\n")
		}
	})
}
