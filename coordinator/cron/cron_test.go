package cron

import (
	"cmp"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A cronRig is a coordinator with a clock that the test moves, and a journal that outlives it.
type cronRig struct {
	*Table
	t       *testing.T
	zone    *time.Location
	clock   time.Time
	job     *plan.Job
	journal []scheduler.JournalRecord
	// asked holds the actions that have yet to be answered, and ran the time of each job that was journaled.
	asked    []scheduler.Action
	ran      []string
	posts    []protocol.Status
	notified []*plan.Notify
	// failure is how jobs end. By default they are refused.
	failure *fault.Error
	// holding keeps jobs from ending.
	holding bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCronRig(t *testing.T, zone, start string, rule plan.Schedule) *cronRig {
	r := &cronRig{t: t, zone: must(time.LoadLocation(zone))}
	r.clock = must(calendar.Parse(start, r.zone))
	r.job = &plan.Job{Name: "n", Bundle: "bundle", Timezone: zone, Schedule: &rule, Stages: []plan.Stage{{Name: "n"}}}
	r.restart()
	r.add("plan")
	return r
}

func (r *cronRig) add(planName string) {
	if answer := r.Add(r.clock, protocol.ScheduleRequest{Plan: planName, Notify: &plan.Notify{URLEnv: "U"}}, r.job); answer.Error != nil {
		r.t.Fatal(answer.Error)
	}
	r.write()
}

func (r *cronRig) tell(verb protocol.ScheduleVerb) {
	r.Change(r.clock, protocol.ScheduleRequest{Verb: verb, Name: "n"})
	r.write()
}

func (r *cronRig) write() {
	out := r.Drain(r.clock)
	for _, record := range out.Records {
		if record.Kind == scheduler.JobSubmitted {
			r.ran = append(r.ran, record.Plan)
		}
	}
	r.journal, r.asked = append(r.journal, out.Records...), append(r.asked, out.Actions...)
}

// restart loses whatever was not written.
func (r *cronRig) restart() {
	var records []scheduler.JournalRecord
	if err := json.Unmarshal(must(json.Marshal(r.journal)), &records); err != nil {
		r.t.Fatal(err)
	}
	plans := map[string]*plan.Job{}
	for _, name := range append(Plans(records), scheduler.Plans(records)...) {
		plans[name] = r.job
	}
	r.Table, r.asked = NewTable(scheduler.New(scheduler.Config{Epoch: 1, LostAfter: time.Second})), nil
	if err := errors.Join(r.jobs.Restore(r.clock, records, plans), r.Restore(records, plans)); err != nil {
		r.t.Fatal(err)
	}
	r.write()
}

// answer answers the oldest action. Every job fails, and its plan is named after its time.
func (r *cronRig) answer() {
	action := r.asked[0]
	switch r.asked = r.asked[1:]; action := action.(type) {
	case Fire:
		r.Fired(r.clock, action, action.At.In(r.zone).Format("02T15:04Z07"), r.job, nil)
	case scheduler.Begin:
		r.jobs.Settled(r.clock, action.Job, cmp.Or(r.failure, fault.New(fault.Refused, "output exists")))
	case scheduler.Notify:
		r.posts, r.notified = append(r.posts, action.Status), append(r.notified, action.To)
		r.jobs.Notified(r.clock, action.Status.ID, errors.New("could not notify"))
	}
}

func (r *cronRig) settle() {
	for len(r.asked) > 0 {
		if _, isBegin := r.asked[0].(scheduler.Begin); isBegin && r.holding {
			return
		}
		r.answer()
		r.write()
	}
}

func (r *cronRig) pass(span time.Duration) {
	for end := r.clock.Add(span); r.clock.Before(end); r.settle() {
		r.clock = r.clock.Add(30 * time.Second)
		r.Tick(r.clock)
		r.write()
	}
}

func (r *cronRig) outage(span time.Duration) {
	r.clock = r.clock.Add(span)
	r.restart()
	r.pass(time.Second)
}

func (r *cronRig) expect(want string) {
	r.t.Helper()
	if got := strings.Join(r.ran, " "); got != want {
		r.t.Fatalf("ran %q, want %q", got, want)
	}
}

// The coordinator dies at random, with or without its last event written, and trims its journal.
func TestEachScheduledTimeRunsOnce(t *testing.T) {
	for start, want := range map[string]string{
		"2026-03-28": "28T02:15+01 29T03:15+02 30T02:15+02",
		"2026-10-24": "24T02:15+02 25T02:15+02 26T02:15+01",
	} {
		for seed := range uint64(30) {
			random := rand.New(rand.NewPCG(seed, 0))
			r := newCronRig(t, "Europe/Berlin", start, plan.Schedule{Cron: "15 2 * * *", CatchUp: new(48 * time.Hour)})
			for end := r.clock.Add(70 * time.Hour); r.clock.Before(end); {
				if len(r.asked) > 0 && random.IntN(4) > 0 {
					r.answer()
				} else {
					r.clock = r.clock.Add(time.Duration(random.IntN(120)-30) * time.Minute) // Clocks get set back, too.
					r.Tick(r.clock)
				}
				switch random.IntN(8) {
				case 0:
					r.restart()
				case 1:
					r.write()
					r.restart()
				case 2:
					r.write()
					r.journal = r.Snapshot(r.clock)
				case 3:
					r.add("updated")
				default:
					r.write()
				}
			}
			r.pass(time.Minute)
			r.expect(want)
			if posts := slices.CompactFunc(r.posts, func(a, b protocol.Status) bool { return a.ID == b.ID }); len(posts) != 3 {
				t.Fatalf("seed %d: %d of 3 refusals were posted", seed, len(posts))
			}
		}
	}
}

func TestCatchUp(t *testing.T) {
	for want, window := range map[string]*time.Duration{"05T00:00Z": nil, "04T00:00Z 05T00:00Z": new(48 * time.Hour), "": new(time.Duration(0))} {
		r := newCronRig(t, "UTC", "2026-01-01T12:00", plan.Schedule{Cron: "@daily", CatchUp: window, SkipOverlap: true})
		r.outage(4 * 24 * time.Hour)
		r.expect(want)
		r.pass(12 * time.Hour)
		r.expect(strings.TrimSpace(want + " 06T00:00Z"))
	}
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "* * * * *", CatchUp: new(9999 * 24 * time.Hour)})
	r.holding = true
	r.outage(5000 * 24 * time.Hour)
	if got := r.List()[0].Queued; got != maxQueued-1 {
		t.Errorf("%d times wait", got)
	}
}

func TestOverlap(t *testing.T) {
	for want, skip := range map[string]bool{"01T01:00Z 01T02:00Z 01T03:00Z 01T04:00Z": false, "01T01:00Z 01T04:00Z": true} {
		r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@hourly", SkipOverlap: skip})
		r.holding = true
		r.pass(3*time.Hour + time.Minute)
		r.outage(time.Minute)
		r.expect("01T01:00Z")
		if got := r.List()[0]; got.Running == nil || got.Queued+got.Skipped != 2 || (got.Skipped == 2) != skip {
			t.Errorf("got %+v", got)
		}
		r.holding = false
		r.pass(time.Hour)
		r.expect(want)
	}
}

func TestPauseUpdateAndRemove(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@hourly", CatchUp: new(24 * time.Hour)})
	r.tell(protocol.PauseSchedule)
	r.outage(2 * time.Hour)
	r.add("updated")
	r.pass(time.Hour)
	r.tell(protocol.ResumeSchedule)
	r.pass(time.Hour + 30*time.Minute)
	r.expect("01T04:00Z")
	last := r.List()[0].Last
	if status, _ := r.jobs.Status(r.clock, last.ID); last.State != protocol.Failed || last.Error != "output exists" || !slices.Equal(status.Warnings, []string{"could not notify"}) {
		t.Errorf("the last run is %+v, with %+v", last, status)
	}
	r.job.Schedule = &plan.Schedule{Cron: "10,40 * * * *"}
	r.add("again")
	r.pass(15 * time.Minute)
	r.expect("01T04:00Z 01T04:40Z")
	if got := r.Blobs(); !slices.Equal(got, []string{"again", "bundle"}) {
		t.Errorf("the schedule keeps %v", got)
	}
	r.tell(protocol.RemoveSchedule)
	r.outage(2 * time.Hour)
	if r.expect("01T04:00Z 01T04:40Z"); len(r.Blobs())+len(r.List()) > 0 {
		t.Error("the schedule is still there")
	}
}

func TestAFireThatFailsIsAskedAgain(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@hourly"})
	r.clock = r.clock.Add(time.Hour)
	r.Tick(r.clock)
	r.Fired(r.clock, r.Drain(r.clock).Actions[0].(Fire), "", nil, errors.New("no space"))
	if got := r.List()[0].StartError; got != "no space" {
		t.Errorf("the error is %q", got)
	}
	r.pass(time.Minute)
	r.expect("01T01:00Z")
}

func TestStoredSchedule(t *testing.T) {
	r := newCronRig(t, "Europe/Berlin", "2026-12-25T03:00", plan.Schedule{Cron: "@daily"})
	r.journal = make([]scheduler.JournalRecord, 1)
	if err := json.Unmarshal(must(os.ReadFile("testdata/schedule-1.json")), &r.journal[0]); err != nil {
		t.Fatal(err)
	}
	r.outage(0)
	r.expect("23T02:15+01 24T02:15+01 25T02:15+01")
	if got := r.List()[0]; got.Skipped != 4 || len(r.posts) != 3 || r.posts[0].ID != "ba16a278-c364-574e-a22b-cf4a9ee6ba07" {
		t.Errorf("got %+v after %+v", got, r.posts)
	}
	r.journal[0].Schedule.Version++
	if err := NewTable(nil).Restore(r.journal[:1], nil); err == nil {
		t.Error("a later version was read")
	}
}

func TestTheRepeatedHourRunsTwiceUnlessItSharesAnOutput(t *testing.T) {
	for output, want := range map[string]string{
		"{{date:%s}}":      "25T02:00+02 25T02:30+02 25T02:00+01 25T02:30+01 25T03:00+01",
		"{{date:%H%M}}":    "25T02:00+02 25T02:30+02 25T03:00+01",
		"{{date-1h:%H%M}}": "25T02:00+02 25T02:30+02 25T03:00+01",
	} {
		r := newCronRig(t, "Europe/Berlin", "2026-10-25T01:45", plan.Schedule{Cron: "*/30 * * * *"})
		r.job.Output.Location = "/out/" + must(template.NewParams().Expand(output, template.Path))
		r.add("dated")
		r.pass(time.Hour)
		r.restart()
		r.pass(80 * time.Minute)
		if got := strings.Join(r.ran, " "); got != want {
			t.Errorf("%s: ran %s", output, got)
		}
	}
}

func TestAScheduleBelongsToItsFile(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@daily"})
	for _, c := range []struct {
		file             string
		replace, refused bool
	}{
		{file: "/a/job.toml"}, {file: "/b/job.toml", refused: true}, {file: "/a/other.toml", refused: true},
		{file: "/b/job.toml", replace: true}, {file: "/b/job.toml"}, {file: "/a/job.toml", refused: true},
	} {
		answer := r.Add(r.clock, protocol.ScheduleRequest{Verb: protocol.AddSchedule, Plan: "plan", File: c.file, Replace: c.replace}, r.job)
		if (answer.Error != nil) != c.refused {
			t.Errorf("%+v: got %v", c, answer.Error)
		}
		r.write()
		r.restart()
	}
	answer := r.Change(r.clock, protocol.ScheduleRequest{Verb: protocol.RemoveSchedule, Name: "n", File: "/a/job.toml"})
	if answer.Error == nil || len(r.List()) != 1 {
		t.Error("another file removed the schedule")
	}
}
