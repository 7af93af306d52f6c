package scheduler_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"sluice/coordinator/scheduler/sim"
	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// The times in these tests are simulated.

const forEver = 24 * time.Hour

func plain(id string, stage sim.Stage) sim.Job {
	return sim.Job{ID: id, At: time.Second, Plan: &plan.Job{Attempts: 4, Stages: []plan.Stage{step("only", from())}}, Stages: []sim.Stage{stage}}
}

func cluster(executors, slots int, jobs ...sim.Job) sim.Config {
	return sim.Config{Executors: executors, Slots: slots, Jobs: jobs, Network: sim.Network{Delay: time.Millisecond}, Sync: 10 * time.Millisecond}
}

func tookAbout(t *testing.T, outcome *sim.JobResult, least, most time.Duration) {
	t.Helper()
	if took := outcome.Status.Elapsed; took < least || took > most {
		t.Errorf("%s took %s, not %s to %s", outcome.Status.ID, took, least, most)
	}
}

func stateOf(result sim.Result, executor int) protocol.NodeState { return result.Nodes[executor].State }

func TestEqualsShareAndPriorityGoesFirst(t *testing.T) {
	stage := sim.Stage{Maps: 40, MapTime: 5 * time.Second}
	a, b, urgent := plain("a", stage), plain("b", stage), plain("urgent", stage)
	urgent.At, urgent.Plan.Priority = 12*time.Second, 1
	jobs := run(t, cluster(2, 2, a, b, urgent)).Jobs
	tookAbout(t, jobs["urgent"], 50*time.Second, 56*time.Second)
	tookAbout(t, jobs["a"], 140*time.Second, 152*time.Second)
	tookAbout(t, jobs["b"], 140*time.Second, 152*time.Second)
}

func TestASmallJobPassesALargeOnesWaitingReducersAndQueuedMaps(t *testing.T) {
	large := plain("large", sim.Stage{Maps: 600, Reducers: 8, MapTime: 100 * time.Millisecond, ReduceTime: time.Second})
	small := plain("small", sim.Stage{Maps: 2, Reducers: 2, MapTime: 3 * time.Second, ReduceTime: 3 * time.Second})
	small.At = 3 * time.Second
	tookAbout(t, run(t, cluster(2, 2, large, small)).Jobs["small"], 6*time.Second, 7*time.Second)
}

func TestMaxRunningHoldsAndSurvivesLostOutput(t *testing.T) {
	job := plain("j", sim.Stage{Maps: 8, Reducers: 6, MapTime: time.Second, ReduceTime: 2 * time.Second})
	job.Plan.MaxRunning = 2
	config := cluster(3, 4, job)
	for executor := range 3 {
		config.Faults = append(config.Faults, sim.Fault{Kind: sim.Corrupt, Executor: executor, At: 6 * time.Second})
	}
	if got := run(t, config).Jobs["j"]; got.MostRunning != 2 || got.Maps != 16 {
		t.Errorf("%d ran at once, and %d maps in all", got.MostRunning, got.Maps)
	}
}

func TestBrokenExecutorsAreExcludedAndFailNoJob(t *testing.T) {
	for _, kind := range []sim.FaultKind{sim.Break, sim.FillDisk} {
		config := cluster(7, 2, plain("j", sim.Stage{Maps: 40, Reducers: 2, MapTime: 3 * time.Second}))
		for executor := range 5 {
			config.Faults = append(config.Faults, sim.Fault{Kind: kind, Executor: executor, For: forEver})
		}
		if result := run(t, config); stateOf(result, 0) != protocol.Excluded || stateOf(result, 6) != protocol.Live {
			t.Errorf("after fault %d: %+v", kind, result.Nodes)
		}
	}
}

func TestABrokenExecutorDoesNotFailTheWholeQueue(t *testing.T) {
	config := cluster(2, 1, plain("j", sim.Stage{Maps: 50, MapTime: time.Second}))
	config.Faults = []sim.Fault{{Kind: sim.Break, For: forEver}}
	if retries := run(t, config).Jobs["j"].Status.Steps[0].Retries; retries > 10 {
		t.Errorf("%d attempts failed", retries)
	}
}

func TestRetryWaitOutlastsAnOutage(t *testing.T) {
	for wait, want := range map[time.Duration]protocol.State{0: protocol.Failed, time.Second: protocol.Succeeded} {
		job := plain("j", sim.Stage{Maps: 20, Reducers: 2, MapTime: time.Second})
		job.Plan.RetryWait = wait
		config := cluster(2, 2, job)
		config.Faults = []sim.Fault{{Kind: sim.Break, At: 2 * time.Second, For: 5 * time.Second}, {Kind: sim.Break, Executor: 1, At: 2 * time.Second, For: 5 * time.Second}}
		if got := try(t, config).Jobs["j"].Status.State; got != want {
			t.Errorf("with retry_wait = %s, the job %s", wait, got)
		}
	}
}

func TestAnExclusionEnds(t *testing.T) {
	config := cluster(2, 1, plain("j", sim.Stage{Maps: 40, MapTime: 5 * time.Second}))
	config.Faults = []sim.Fault{{Kind: sim.FillDisk, For: 2 * time.Second}}
	tookAbout(t, run(t, config).Jobs["j"], 125*time.Second, 136*time.Second)
}

func TestAJobEndsWhenEveryExecutorIsBroken(t *testing.T) {
	for _, kind := range []sim.FaultKind{sim.Break, sim.FillDisk} {
		config := cluster(3, 2, plain("j", sim.Stage{Maps: 40, MapTime: time.Second}))
		for executor := range 3 {
			config.Faults = append(config.Faults, sim.Fault{Kind: kind, Executor: executor, For: forEver})
		}
		got := try(t, config).Jobs["j"]
		if tookAbout(t, got, 0, 5*time.Second); got.Status.State != protocol.Failed {
			t.Errorf("after fault %d the job %s", kind, got.Status.State)
		}
	}
}

func TestAJobOutlastsAPartitionThatNeverHeals(t *testing.T) {
	for _, kinds := range [][]sim.FaultKind{{sim.BlockInbound}, {sim.BlockOutbound}, {sim.BlockInbound, sim.BlockOutbound}} {
		for _, executors := range []int{2, 3, 6} {
			for _, reducers := range []int{1, 6} {
				config := cluster(executors, 2, plain("j", sim.Stage{Maps: 24, Reducers: reducers, MapTime: time.Second, ReduceTime: time.Second}))
				for _, kind := range kinds {
					config.Faults = append(config.Faults, sim.Fault{Kind: kind, For: forEver})
				}
				tookAbout(t, run(t, config).Jobs["j"], 0, time.Minute)
			}
		}
	}
}

func TestSpeculation(t *testing.T) {
	stalled := sim.Stage{Maps: 8, Reducers: 2, MapTime: 2 * time.Second, Stall: time.Minute}
	skewed := sim.Stage{Maps: 8, Reducers: 4, MapTime: 2 * time.Second, ReduceTime: 2 * time.Second, Heavy: 20}
	for name, c := range map[string]struct {
		stage            sim.Stage
		executors, extra int
		speculate        bool
	}{
		"a straggler":     {stalled, 2, 1, true},
		"not if refused":  {stalled, 2, 0, false},
		"not on the same": {stalled, 1, 0, true},
		"not for skew":    {skewed, 2, 0, true},
	} {
		job := plain("j", c.stage)
		job.Plan.Speculate = c.speculate
		got := run(t, cluster(c.executors, 2, job)).Jobs["j"]
		if extra := got.Maps + got.Reduces - c.stage.Maps - c.stage.Reducers; extra != c.extra || (got.Status.Elapsed < 10*time.Second) != (extra > 0) {
			t.Errorf("%s: %d speculative attempts, and %s", name, extra, got.Status.Elapsed)
		}
	}
}

func TestASpeculativeAttemptAvoidsAnExecutorThatWasSlow(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := range uint64(10) {
		job := plain("j", sim.Stage{Maps: 60, Reducers: 4, MapTime: 10 * time.Second, ReduceTime: 2 * time.Minute})
		job.Plan.Speculate = true
		config := cluster(8, 1, job)
		config.Seed, config.Slowness = seed, map[int]float64{0: 10, 1: 10, 2: 10}
		tookAbout(t, run(t, config).Jobs["j"], 0, 7*time.Minute)
	}
}

func TestMapsRunWhereTheirSplitsAre(t *testing.T) {
	config := cluster(12, 2, plain("j", sim.Stage{Maps: 240, Replicas: 3, MapTime: 10 * time.Second, Spread: 0.3}))
	config.Racks = 3
	counters := run(t, config).Jobs["j"].Status.Counters
	if local := counters[counter.MapLocal]; local < 235 || local+counters[counter.MapRackLocal] != 240 {
		t.Errorf("got %v", counters)
	}
}

func TestTinyTasksDoNotWaitForTheJournal(t *testing.T) {
	config := cluster(2, 2, plain("j", sim.Stage{Maps: 400, MapTime: 5 * time.Millisecond}))
	tookAbout(t, run(t, config).Jobs["j"], 500*time.Millisecond, 700*time.Millisecond)
}

func TestQueuedAheadMapsAreRecalledFromASlowExecutor(t *testing.T) {
	// It finishes its first map while many are queued, and so is given more than it can start.
	config := cluster(3, 1, plain("j", sim.Stage{Maps: 450, MapTime: 10 * time.Millisecond}))
	config.Slowness = map[int]float64{0: 150}
	got := run(t, config).Jobs["j"]
	if tookAbout(t, got, 0, 3500*time.Millisecond); got.Maps != 450 || got.Status.Steps[0].Retries != 0 {
		t.Errorf("%d maps ran, with %d retries", got.Maps, got.Status.Steps[0].Retries)
	}
}

func TestDrainingLosesNoWork(t *testing.T) {
	config := cluster(3, 2, plain("j", sim.Stage{Maps: 30, Reducers: 12, MapTime: 3 * time.Second, ReduceTime: 3 * time.Second}))
	config.Faults = []sim.Fault{{Kind: sim.Drain, At: 5 * time.Second}, {Kind: sim.Restart, At: 8 * time.Second, For: time.Second}}
	later := plain("later", sim.Stage{Maps: 1})
	later.At = time.Minute
	config.Jobs = append(config.Jobs, later)
	result := run(t, config)
	if got := result.Jobs["j"]; got.Maps != 30 || got.Reduces != 12 || !slices.Equal(result.Exited, []int{0}) || len(result.Nodes) != 2 {
		t.Errorf("%d maps and %d reduces ran; %v exited, leaving %+v", got.Maps, got.Reduces, result.Exited, result.Nodes)
	}
}

func looping(repeat plan.Repeat, graph int) sim.Job {
	job := sim.Job{ID: "j", At: time.Second, Plan: &plan.Job{Attempts: 4, Stages: graphs(repeat)[graph]}}
	for range job.Plan.Stages {
		job.Stages = append(job.Stages, sim.Stage{Maps: 2, Reducers: 1, SettlesAt: 4})
	}
	return job
}

func TestALongLoopNeitherGrowsNorWaitsNorMapsALoopInvariantSourceAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const rounds = 1000
	config := cluster(2, 2, looping(plan.Repeat{Max: rounds}, 3))
	config.SnapshotEvery = 50
	config.Faults = []sim.Fault{{Kind: sim.Restart, At: time.Minute}}
	result := run(t, config)
	got := result.Jobs["j"]
	tookAbout(t, got, 0, rounds*200*time.Millisecond)
	if want := 2 + 2 + rounds*4 + 2; got.Maps != want || got.MostStaged > 4 || result.LargestJournal > 60 {
		t.Errorf("%d maps ran, not %d; %d parts were staged, and the journal reached %d", got.Maps, want, got.MostStaged, result.LargestJournal)
	}
	counters := got.Status.Counters.Flat()
	if counters["sim.maps"] != int64(got.Maps) || counters[counter.MapReused] != 2*(rounds-1) || counters[counter.OutputLines] != 1 {
		t.Errorf("got %v", counters)
	}
}

func TestALoopKeepsEveryRoundUntilItsCounterIsZero(t *testing.T) {
	got := run(t, cluster(1, 2, looping(plan.Repeat{Max: 9, UntilZero: sim.Moved, KeepAll: true}, 2))).Jobs["j"]
	want := []string{"round-00001/part-00000", "round-00002/part-00000", "round-00003/part-00000", "round-00004/part-00000"}
	if names := slices.Sorted(maps.Keys(got.Published)); !slices.Equal(names, want) || len(got.Status.Warnings) > 0 {
		t.Errorf("published %q, with warnings %q", names, got.Status.Warnings)
	}
	if counters := got.Status.Counters; counters[counter.OutputLines] != 4 || counters[counter.InputLines] != 4 {
		t.Errorf("got %v", counters)
	}
	if step := got.Status.Steps[1]; step.Round != 4 || step.MaxRounds != 9 || step.State != protocol.Succeeded {
		t.Errorf("got %+v", step)
	}
}
