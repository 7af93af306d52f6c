package scheduler_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/coordinator/scheduler/sim"
	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the random runs")
	seeds     = flag.Uint64("seeds", 120, "the number of random runs")
)

// run simulates, and checks the scheduler's invariants after every event. Now and then, it checks
// that the records would restore its state. Every job must succeed.
func run(t *testing.T, config sim.Config) sim.Result {
	t.Helper()
	result := try(t, config)
	for id, outcome := range result.Jobs {
		if status := outcome.Status; status.State != protocol.Succeeded {
			t.Fatalf("job %s %s: %v", id, status.State, status.Error)
		}
	}
	return result
}

func try(t *testing.T, config sim.Config) sim.Result {
	t.Helper()
	plans, seen, changes := sim.PlansOf(config.Jobs), 0, config.Seed
	config.Limit = 3 * time.Hour
	config.Watch = func(now time.Time, s *scheduler.Scheduler, records []scheduler.JournalRecord) error {
		if len(records) != seen {
			if seen, changes = len(records), changes+1; changes%16 == 0 && (seen < 200 || changes%256 == 0) {
				if err := s.CheckRecords(now, records, plans); err != nil {
					return err
				}
			}
		}
		return s.Check()
	}
	result, err := sim.Run(config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func reads(stages ...string) []plan.Input {
	var inputs []plan.Input
	for _, stage := range stages {
		inputs = append(inputs, plan.Input{Stage: stage})
	}
	return inputs
}

func step(name string, sources ...plan.Source) plan.Stage {
	return plan.Stage{Name: name, Sources: sources}
}

func from(stages ...string) plan.Source { return plan.Source{Inputs: reads(stages...)} }

// graphs returns the stages of four jobs: a plain one, a diamond, a loop whose feedback is a side input, and a pipeline
// around a two-stage loop with a loop-invariant source.
func graphs(repeat plan.Repeat) [][]plan.Stage {
	means := step("means", from())
	means.Sides, means.Repeat = []plan.Side{{Name: "centres", Inputs: reads("start"), Feedback: true}}, &repeat
	rank, twoSteps := step("rank", from("spread")), repeat
	twoSteps.From, rank.Repeat = "spread", &twoSteps
	spread := step("spread", plan.Source{Inputs: reads("links"), LoopInvariant: true}, plan.Source{Inputs: reads("links"), Feedback: true})
	return [][]plan.Stage{
		{step("only", from())},
		{step("top", from()), step("left", from("top")), step("right", from("top")), step("join", from("left"), from("right"))},
		{step("start", from()), means},
		{step("links", from()), spread, rank, step("report", from("rank", "spread", "links"))},
	}
}

func randomJob(random *rand.Rand, id int) sim.Job {
	repeat := plan.Repeat{Max: 1 + random.IntN(4), KeepAll: random.IntN(3) == 0}
	if random.IntN(2) == 0 {
		repeat.UntilZero = sim.Moved
	}
	all := graphs(repeat)
	job := sim.Job{
		ID: fmt.Sprint("job", id), At: time.Duration(random.IntN(5)) * time.Second, Random: random.IntN(3) == 0,
		Plan: &plan.Job{Stages: all[random.IntN(len(all))], Attempts: 50, Speculate: random.IntN(2) == 0, Priority: random.IntN(2)},
	}
	if random.IntN(4) == 0 {
		job.Plan.MaxRunning = 1 + random.IntN(3)
	}
	if id == 1 {
		job.Plan.RetryWait = 100 * time.Millisecond
	}
	for _, stage := range job.Plan.Stages {
		shape := sim.Stage{
			Maps: 1 + random.IntN(8), Reducers: random.IntN(5), Replicas: random.IntN(3), SettlesAt: 3, Spread: 0.9,
			MapTime: time.Duration(10+random.IntN(2000)) * time.Millisecond, ReduceTime: time.Duration(10+random.IntN(3000)) * time.Millisecond,
		}
		if stage.Sources[0].LoopInvariant {
			shape.Reducers++
		}
		job.Stages = append(job.Stages, shape)
	}
	return job
}

func randomCluster(seed uint64) (sim.Config, *rand.Rand) {
	random := rand.New(rand.NewPCG(seed, 1))
	config := sim.Config{Seed: seed, Executors: 1 + random.IntN(5), Slots: 1 + random.IntN(3), Racks: random.IntN(3)}
	for id := range 1 + random.IntN(2) {
		config.Jobs = append(config.Jobs, randomJob(random, id))
	}
	return config, random
}

// disturb adds faults within a span of time, few enough that every job must still succeed.
func disturb(config sim.Config, random *rand.Rand, span time.Duration) sim.Config {
	config.Network = sim.Network{Loss: 0.08 * random.Float64(), Repeat: 0.1, Delay: time.Duration(random.IntN(300)) * time.Millisecond}
	config.Sync, config.SnapshotEvery = time.Duration(random.IntN(400))*time.Millisecond, random.IntN(40)
	config.Slowness = map[int]float64{random.IntN(8): 10}
	drains := 0
	for i := range 8 {
		f := sim.Fault{
			Kind: sim.FaultKind(random.IntN(int(sim.FaultKinds))), Executor: random.IntN(config.Executors),
			At: time.Duration(random.Int64N(int64(2 * span))), For: time.Duration(random.IntN(30_000)) * time.Millisecond,
		}
		if i >= 5 {
			f.Kind, f.For = sim.Restart+sim.FaultKind(i%2), f.For/10
		}
		switch f.Kind {
		case sim.Drain:
			if drains++; drains >= config.Executors {
				continue
			}
		case sim.Break:
			f.For /= 100 // A longer one could use up a task's attempts when there is no other executor.
		case sim.FillDisk:
			continue // It rightly fails the job when there is no other executor.
		}
		config.Faults = append(config.Faults, f)
	}
	return config
}

func sameAnswer(t *testing.T, job sim.Job, want, got *sim.JobResult) {
	t.Helper()
	if len(got.Published) != len(want.Published) || (!job.Random && !maps.Equal(got.Published, want.Published)) {
		t.Errorf("%s published %v, and without faults %v", job.ID, got.Published, want.Published)
	}
	for _, outcome := range []*sim.JobResult{want, got} {
		delete(outcome.Status.Counters, counter.MapLocal)
		delete(outcome.Status.Counters, counter.MapRackLocal)
	}
	if !maps.Equal(got.Status.Counters, want.Status.Counters) {
		t.Errorf("%s counted %v, and without faults %v", job.ID, got.Status.Counters, want.Status.Counters)
	}
}

func TestNoFaultChangesAnAnswer(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			config, random := randomCluster(seed)
			calm := run(t, config)
			var span time.Duration
			for _, outcome := range calm.Jobs {
				span = max(span, outcome.Ended)
			}
			disturbed := run(t, disturb(config, random, span))
			for _, job := range config.Jobs {
				sameAnswer(t, job, calm.Jobs[job.ID], disturbed.Jobs[job.ID])
			}
		})
	}
}

func TestARestartedCoordinatorRunsNoTaskTwice(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds/4; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			config, random := randomCluster(seed)
			for _, job := range config.Jobs {
				job.Plan.Speculate = false
			}
			config.PreemptAfter = forEver
			calm := run(t, config)
			config.Network.Delay, config.Sync, config.SnapshotEvery = 50*time.Millisecond, 200*time.Millisecond, random.IntN(40)
			for range 6 {
				at := time.Duration(random.Int64N(int64(2 * calm.Jobs["job0"].Ended)))
				config.Faults = append(config.Faults, sim.Fault{Kind: sim.Restart, At: at, For: time.Duration(random.IntN(20)) * time.Second})
			}
			for id, got := range run(t, config).Jobs {
				if want := calm.Jobs[id]; got.Maps != want.Maps || got.Reduces != want.Reduces {
					t.Errorf("%s ran %d maps and %d reduces, not %d and %d", id, got.Maps, got.Reduces, want.Maps, want.Reduces)
				}
			}
		})
	}
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for seed := range uint64(10) {
		config, random := randomCluster(seed)
		config = disturb(config, random, 20*time.Second)
		if first, second := run(t, config), run(t, config); !reflect.DeepEqual(first, second) {
			t.Errorf("seed %d gave %+v, and then %+v", seed, first, second)
		}
	}
}
