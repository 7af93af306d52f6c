package scheduler_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/coordinator/scheduler/sim"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	gib = 1 << 30
	// endless is more tasks than any measurement lets finish.
	endless = 20_000
)

func inPool(pool string, job sim.Job) sim.Job {
	job.Plan.Pool = pool
	return job
}

// measure runs a cluster for a time, and then kills the jobs that are left.
func measure(t *testing.T, config sim.Config, span time.Duration) map[string]*sim.JobResult {
	t.Helper()
	config.KeepRuns, config.KillAt, config.Limit = true, span, 2*span
	result, err := sim.Run(config)
	if err != nil {
		t.Fatal(err)
	}
	return result.Jobs
}

func eachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64, random *rand.Rand)) {
	t.Parallel()
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed, rand.New(rand.NewPCG(seed, 2))) })
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func seconds(random *rand.Rand, least, most int) time.Duration {
	return time.Duration(least+random.IntN(most-least+1)) * time.Second
}

// randomMachines returns two unlike machines. The first meets every need of randomNeeds but for memory.
func randomMachines(random *rand.Rand) []protocol.Machine {
	return []protocol.Machine{
		{Slots: 4, Memory: oneOf[int64](random, 4, 8) * gib, GPUs: []string{"0", "1"}, Labels: []string{"ssd"}},
		{Slots: 1 + random.IntN(4), Memory: oneOf[int64](random, 2, 16) * gib, GPUs: oneOf(random, nil, []string{"GPU-a"})},
	}
}

func randomNeeds(random *rand.Rand) plan.Needs {
	return plan.Needs{CPUs: oneOf(random, 0, 0, 1, 2, 4), Memory: oneOf[int64](random, 0, 0, 1, 3, 6, 32) * gib, GPUs: oneOf(random, 0, 0, 0, 1, 2)}
}

// randomSharedCluster returns jobs of several pools and priorities, with needs of every kind, that contend for a small cluster.
func randomSharedCluster(seed uint64, random *rand.Rand) sim.Config {
	config := sim.Config{
		Seed: seed, Executors: 1 + random.IntN(3), Machines: randomMachines(random), StopTime: seconds(random, 0, 2),
		Pools: map[string]float64{"ads": 3, "research": 1}, PreemptAfter: 300 * time.Millisecond,
	}
	for id := range 2 + random.IntN(2) {
		job := randomJob(random, id)
		job.Plan.Pool, job.Plan.Owner = oneOf(random, "ads", "research", ""), oneOf(random, "ann", "bob")
		for i := range job.Plan.Stages {
			stage := &job.Plan.Stages[i]
			stage.Sources[0].Mapper, stage.Shuffle = &plan.Command{}, &plan.Shuffle{Reducer: &plan.Command{}}
			stage.Resources = plan.Resources{
				Map: randomNeeds(random), Reduce: randomNeeds(random), Labels: oneOf(random, nil, nil, []string{"ssd"}),
				MaxRunning: oneOf(random, 0, 0, 0, 1, 2), NotPreemptible: random.IntN(5) == 0,
			}
		}
		config.Jobs = append(config.Jobs, job)
	}
	return config
}

// The simulator itself checks that no machine is overcommitted, and that only tasks that may give way do.
func TestNoPreemptionOrFaultChangesAnAnswerOrOvercommits(t *testing.T) {
	preempted, ran := 0, 0
	eachSeed(t, *seeds/3, func(t *testing.T, seed uint64, random *rand.Rand) {
		config := randomSharedCluster(seed, random)
		patient := config
		patient.PreemptAfter = forEver
		calm := run(t, patient)
		config = disturb(config, random, calm.Jobs["job0"].Ended)
		for i, f := range config.Faults {
			if f.Kind == sim.Drain && f.Executor == 0 { // It may be the only executor that meets a need.
				config.Faults[i].Kind = sim.Crash
			}
		}
		contested := run(t, config)
		ran++
		for _, job := range config.Jobs {
			sameAnswer(t, job, calm.Jobs[job.ID], contested.Jobs[job.ID])
			for _, step := range contested.Jobs[job.ID].Status.Steps {
				preempted += step.Preempted
			}
		}
	})
	if preempted < ran/2 {
		t.Errorf("only %d attempts gave way, which tests too little", preempted)
	}
}

func TestALargeTaskIsNotStarved(t *testing.T) {
	eachSeed(t, *seeds/4, func(t *testing.T, seed uint64, random *rand.Rand) {
		const span = 5 * time.Minute
		config := cluster(1+random.IntN(3), 0)
		config.Seed, config.PreemptAfter = seed, forEver
		config.Machines = []protocol.Machine{{Slots: 8, Memory: 8 * gib, GPUs: []string{"0", "1", "2", "3"}}}
		smallNeeds, each := plan.Needs{Memory: gib / 2, GPUs: random.IntN(2)}, seconds(random, 1, 8)
		config.Jobs = append(config.Jobs, sim.Maps("small", 8000, each, smallNeeds))
		for i := range 30 * random.IntN(2) { // New jobs keep coming, each of which has had nothing yet.
			job := sim.Maps(fmt.Sprint("new", i), 6, each, smallNeeds)
			job.At, job.Plan.Owner = time.Duration(i)*span/30, oneOf(random, "", job.ID)
			config.Jobs = append(config.Jobs, job)
		}
		large := sim.Maps("large", 2, 5*time.Second, oneOf(random, plan.Needs{CPUs: 8}, plan.Needs{CPUs: 5}, plan.Needs{Memory: 8 * gib}, plan.Needs{Memory: 99 * gib}, plan.Needs{GPUs: 4}))
		large.At, large.Plan.Owner = 20*time.Second, oneOf(random, "", "other")
		config.Jobs = append(config.Jobs, large)
		config.Faults = []sim.Fault{{Kind: oneOf(random, sim.Restart, sim.Depose, sim.Crash, sim.Silence), At: seconds(random, 20, 30), For: seconds(random, 0, 15)}}
		jobs := measure(t, config, span)
		if got := jobs["large"]; got.Status.State != protocol.Succeeded || jobs["small"].Status.State != protocol.Killed {
			t.Errorf("the large job %s, and the small one %s", got.Status.State, jobs["small"].Status.State)
		}
	})
}

func TestOneEndlessTaskDoesNotKeepALargeOneWaiting(t *testing.T) {
	// The first executor looks the likeliest to have room soon, but its task never ends.
	stuck, small, large := sim.Maps("stuck", 1, time.Hour, plan.Needs{CPUs: 3}), sim.Maps("small", 2000, 20*time.Second, plan.Needs{}), sim.Maps("large", 1, time.Second, plan.Needs{CPUs: 4})
	stuck.Plan.Stages[0].Resources.Labels, small.At, large.At = []string{"first"}, 2*time.Second, 3*time.Second
	small.Plan.Stages[0].Resources.Labels = []string{"second"}
	config := cluster(2, 0, stuck, small, large)
	config.Machines = []protocol.Machine{{Slots: 4, Labels: []string{"first"}}, {Slots: 4, Labels: []string{"second"}}}
	if got := measure(t, config, 5*time.Minute)["large"].Status; got.State != protocol.Succeeded {
		t.Errorf("the large job %s", got.State)
	}
}

func TestMixedSizesKeepTheProcessorsBusy(t *testing.T) {
	eachSeed(t, *seeds/10, func(t *testing.T, seed uint64, random *rand.Rand) {
		const span = 20 * time.Minute
		config := cluster(oneOf(random, 1, 2, 4), 8)
		config.Seed = seed
		for i, cpus := range []int{1, oneOf(random, 2, 3, 4), oneOf(random, 4, 5, 6, 8)} {
			job := sim.Maps(fmt.Sprint("job", i), endless/cpus, seconds(random, 5, 30), plan.Needs{CPUs: cpus})
			job.Plan.Owner = oneOf(random, "", job.ID)
			config.Jobs = append(config.Jobs, job)
		}
		busy := 0.0
		for id, job := range measure(t, config, span) {
			share := job.MeanCPUs(2*time.Second, span) / float64(8*config.Executors)
			if busy += share; share < 0.05 {
				t.Errorf("%s had %.0f%% of the processors", id, 100*share)
			}
		}
		if busy < 0.9 {
			t.Errorf("%.1f%% of the processors were busy", 100*busy)
		}
	})
}

func TestPoolsGetTheirWeights(t *testing.T) {
	eachSeed(t, *seeds/10, func(t *testing.T, seed uint64, random *rand.Rand) {
		const from, span = time.Minute, 30 * time.Minute
		config := cluster(1+random.IntN(3), oneOf(random, 2, 4, 6, 8))
		config.Seed, config.Pools = seed, map[string]float64{}
		total := 0.0
		for i := range 2 + random.IntN(2) {
			pool := fmt.Sprint("pool", i)
			config.Pools[pool] = float64(1 + random.IntN(4))
			total += config.Pools[pool]
			for k := range 1 + random.IntN(3) { // More jobs must not get a pool more.
				job := sim.Maps(fmt.Sprint(pool, "-", k), endless, seconds(random, 3, 12), plan.Needs{CPUs: oneOf(random, 1, 1, 2, config.Slots/2, config.Slots)})
				config.Jobs = append(config.Jobs, inPool(pool, job))
			}
		}
		had, all := map[string]float64{}, 0.0
		for _, job := range measure(t, config, span) {
			had[job.Status.Pool] += job.MeanCPUs(from, span)
			all += job.MeanCPUs(from, span)
		}
		for pool, weight := range config.Pools {
			if got, want := had[pool]/all, weight/total; math.Abs(got/want-1) > 0.05 {
				t.Errorf("%s had %.1f%% of the work done, not %.1f%%", pool, 100*got, 100*want)
			}
		}
	})
}

func TestPoolsThatHaveTheirSharesPreemptNoMore(t *testing.T) {
	for _, slots := range []int{4, 6, 8} {
		config := cluster(1, slots, inPool("ads", sim.Maps("a", 500, time.Minute, plan.Needs{})), inPool("research", sim.Maps("r", 500, time.Minute, plan.Needs{})))
		config.Pools, config.PreemptAfter = map[string]float64{"ads": 3, "research": 1}, time.Second
		config.Jobs[1].At = 10 * time.Second
		jobs := measure(t, config, 20*time.Minute)
		if a, r := jobs["a"].Status.Steps[0].Preempted, jobs["r"].Status.Steps[0].Preempted; a != slots/4 || r != 0 {
			t.Errorf("on %d slots, %d and %d attempts gave way", slots, a, r)
		}
	}
}

func TestPoolsShareGPUsByWeightBesideAPoolThatNeedsNone(t *testing.T) {
	gpu := plan.Needs{GPUs: 1}
	config := cluster(2, 0,
		inPool("ads", sim.Maps("a", 2000, 10*time.Second, gpu)), inPool("research", sim.Maps("r", 2000, 10*time.Second, gpu)),
		inPool("logs", sim.Maps("l", 4000, 10*time.Second, plan.Needs{})))
	config.Machines = []protocol.Machine{{Slots: 16, GPUs: []string{"0", "1", "2", "3"}}}
	config.Pools = map[string]float64{"ads": 3, "research": 1, "logs": 1}
	const from, span = time.Minute, 10 * time.Minute
	jobs := measure(t, config, span)
	got := [...]float64{jobs["a"].MeanGPUs(from, span), jobs["r"].MeanGPUs(from, span), jobs["l"].MeanCPUs(from, span)}
	for i, want := range [...]float64{6, 2, 24} {
		if math.Abs(got[i]/want-1) > 0.05 {
			t.Errorf("the pools had %.2f, not 6 GPUs, 2 GPUs and 24 processors", got)
		}
	}
}

func TestAFullClusterGivesANamedPoolItsShareInTime(t *testing.T) {
	eachSeed(t, *seeds/4, func(t *testing.T, seed uint64, random *rand.Rand) {
		config := cluster(1+random.IntN(8), 2+random.IntN(7))
		config.Seed, config.PreemptAfter, config.StopTime = seed, seconds(random, 1, 20), 500*time.Millisecond
		config.Pools = map[string]float64{"late": float64(1 + random.IntN(4))}
		total := config.Pools["late"]
		for i := range 1 + random.IntN(3) {
			job := sim.Maps(fmt.Sprint("early", i), 200, time.Hour, plan.Needs{})
			job.Plan.Owner, job.At = job.ID, seconds(random, 1, 3)
			config.Pools[job.ID] = float64(1 + random.IntN(3))
			job.Plan.Pool, total = job.ID, total+config.Pools[job.ID]
			config.Jobs = append(config.Jobs, job)
		}
		late := inPool("late", sim.Maps("late", 200, time.Hour, plan.Needs{}))
		late.At, late.Stages[0].Replicas = time.Minute, random.IntN(2)
		config.Jobs = append(config.Jobs, late)
		share := float64(config.Executors*config.Slots) * config.Pools["late"] / total
		got := measure(t, config, 3*time.Minute)["late"]
		due := late.At + config.PreemptAfter
		if early := got.MeanCPUs(late.At, due); early > 0 {
			t.Errorf("the pool had %.2f processors before it had waited", early)
		}
		if had := got.MeanCPUs(due+2*time.Second, 3*time.Minute); had < math.Floor(share)-1e-6 || had > math.Ceil(share)+1e-6 {
			t.Errorf("the pool had %.2f processors, and its share is %.2f", had, share)
		}
	})
}

// preemptions returns how often each of a job's tasks gave way.
func preemptions(job *sim.JobResult) map[string]int {
	times := map[string]int{}
	for _, a := range job.Attempts {
		if a.State == protocol.AttemptPreempted {
			times[a.Task()]++
		}
	}
	return times
}

func urgent(id string, at time.Duration, needs plan.Needs) sim.Job {
	job := sim.Maps(id, 1, time.Second, needs)
	job.At, job.Plan.Priority = at, 100
	return job
}

func TestWhoGivesWay(t *testing.T) {
	for name, c := range map[string]struct {
		change func(long, late *plan.Job)
		want   int
	}{
		"to a higher priority":      {func(_, _ *plan.Job) {}, 1},
		"to a named pool":           {func(_, late *plan.Job) { late.Priority, late.Pool = 0, "ads" }, 1},
		"two to a task of two":      {func(_, late *plan.Job) { late.Stages[0].Resources.Map.CPUs = 2 }, 2},
		"not to an owner's pool":    {func(_, late *plan.Job) { late.Priority, late.Owner = 0, "bob" }, 0},
		"not within a pool":         {func(long, late *plan.Job) { late.Priority, late.Pool, long.Pool = 0, "ads", "ads" }, 0},
		"not to a lower priority":   {func(_, late *plan.Job) { late.Priority, late.Pool = -1, "ads" }, 0},
		"not with one attempt":      {func(long, _ *plan.Job) { long.Attempts = 1 }, 0},
		"not if it says so":         {func(long, _ *plan.Job) { long.Stages[0].Resources.NotPreemptible = true }, 0},
		"not for an unmet need":     {func(_, late *plan.Job) { late.Stages[0].Resources.Map.GPUs = 1 }, 0},
		"not beyond a pool's share": {func(_, late *plan.Job) { late.Priority, late.Pool, late.Stages[0].Resources.Map.CPUs = 0, "ads", 3 }, 0},
	} {
		long, late := sim.Maps("long", 4, time.Hour, plan.Needs{}), urgent("late", 10*time.Second, plan.Needs{})
		c.change(long.Plan, late.Plan)
		jobs := measure(t, cluster(1, 4, long, late), 2*time.Minute)
		step := jobs["long"].Status.Steps[0]
		if step.Preempted != c.want || step.Retries != 0 || (jobs["late"].Status.State == protocol.Succeeded) != (c.want > 0) {
			t.Errorf("%s: %d gave way with %d retries, and the late job %s", name, step.Preempted, step.Retries, jobs["late"].Status.State)
		}
	}
}

func TestTheYoungestGivesWayAtMostTwiceAndUncharged(t *testing.T) {
	older, younger := sim.Maps("older", 1, 20*time.Minute, plan.Needs{}), sim.Maps("younger", 1, 20*time.Minute, plan.Needs{})
	younger.At, younger.Plan.Attempts = 5*time.Second, 2
	config := cluster(1, 2, older, younger)
	for i := range 5 {
		config.Jobs = append(config.Jobs, urgent(fmt.Sprint("urgent", i), time.Duration(i+1)*time.Minute, plan.Needs{}))
	}
	config.KeepRuns, config.SnapshotEvery = true, 5
	config.Faults = []sim.Fault{{Kind: sim.Restart, At: 100 * time.Second}, {Kind: sim.Restart, At: 160 * time.Second}}
	jobs := run(t, config).Jobs
	for id, from := range map[string]time.Duration{"younger": time.Minute, "older": 3 * time.Minute} {
		runs := jobs[id].Runs
		if len(runs) != 3 || runs[0].End.Truncate(time.Minute) != from || !maps.Equal(preemptions(jobs[id]), map[string]int{"map-00000": 2}) {
			t.Errorf("%s ran as %+v", id, runs)
		}
	}
	tookAbout(t, jobs["urgent3"], 15*time.Second, 19*time.Second)
	tookAbout(t, jobs["urgent4"], 5*time.Minute, time.Hour)
}

func TestAttemptsGiveWayOnlyWhereThatMakesRoom(t *testing.T) {
	on := func(label string, job sim.Job) sim.Job {
		job.Plan.Stages[0].Resources.Labels = []string{label}
		return job
	}
	// The youngest attempts share the first executor with one that cannot give way.
	fixed, young, old := on("a", sim.Maps("fixed", 1, time.Hour, plan.Needs{})), on("a", sim.Maps("young", 3, time.Hour, plan.Needs{})), on("b", sim.Maps("old", 4, time.Hour, plan.Needs{}))
	fixed.Plan.Attempts, young.At = 1, 5*time.Second
	config := cluster(2, 0, fixed, young, old, urgent("urgent", 10*time.Second, plan.Needs{CPUs: 4}))
	config.Machines, config.StopTime = []protocol.Machine{{Slots: 4, Labels: []string{"a"}}, {Slots: 4, Labels: []string{"b"}}}, 5*time.Second
	jobs := measure(t, config, time.Minute)
	if len(preemptions(jobs["young"])) != 0 || jobs["old"].Status.Steps[0].Preempted != 4 || jobs["urgent"].Status.State != protocol.Succeeded {
		t.Errorf("%v and %v gave way, and the urgent job %s", preemptions(jobs["young"]), preemptions(jobs["old"]), jobs["urgent"].Status.State)
	}
}

func TestAnUrgentJobsReducersDoNotWaitBehindLongTasks(t *testing.T) {
	// The urgent job begins alone, so its reducers copy on every executor. The long job then takes the slots that its maps leave.
	first := plain("urgent", sim.Stage{Maps: 9, Reducers: 8, MapTime: 5 * time.Second, ReduceTime: 5 * time.Second, Heavy: 4})
	first.Plan.Priority = 1
	long := sim.Maps("long", 100, time.Hour, plan.Needs{})
	long.At = 8 * time.Second
	if got := measure(t, cluster(4, 2, first, long), 2*time.Minute)["urgent"].Status; got.State != protocol.Succeeded || got.Steps[0].Retries != 0 {
		t.Errorf("the urgent job %s, as %+v", got.State, got.Steps)
	}
}

func TestAnUrgentLoopKeepsItsRoomBetweenRounds(t *testing.T) {
	loop := looping(plan.Repeat{Max: 20}, 3)
	loop.At, loop.Plan.Priority = 10*time.Second, 1
	jobs := measure(t, cluster(1, 2, sim.Maps("long", 2, time.Hour, plan.Needs{}), loop), time.Minute)
	if tookAbout(t, jobs["j"], 15*time.Second, 25*time.Second); jobs["long"].Status.Steps[0].Preempted != 2 || jobs["long"].MeanCPUs(40*time.Second, time.Minute) != 2 {
		t.Errorf("the long job ran as %+v", jobs["long"].Runs)
	}
}

func TestATaskRunsOnTooSmallAMachineOnlyIfNoneHasEnough(t *testing.T) {
	for memory, want := range map[int64]int{8: 1, 32: 3} {
		config := cluster(3, 0, sim.Maps("j", 12, time.Minute, plan.Needs{Memory: memory * gib}))
		small := protocol.Machine{Slots: 4, Memory: 4 * gib}
		config.Machines = []protocol.Machine{small, small, {Slots: 4, Memory: 16 * gib}}
		used := map[int]bool{}
		for _, use := range measure(t, config, time.Hour)["j"].Runs {
			used[use.Executor] = true
		}
		if len(used) != want || !used[2] {
			t.Errorf("tasks of %d GiB ran on %v", memory, used)
		}
	}
}

func TestAJobThatRunsNothingSaysWhy(t *testing.T) {
	eachSeed(t, *seeds/6, func(t *testing.T, seed uint64, random *rand.Rand) {
		config := randomSharedCluster(seed, random)
		config.Limit, config.KeepRuns = time.Hour, true
		// silent holds the times at which each job had given no reason for a second.
		silent, explained := map[string][]time.Duration{}, map[string]time.Duration{}
		config.Watch = func(now time.Time, s *scheduler.Scheduler, _ []scheduler.JournalRecord) error {
			at := time.Duration(now.UnixNano())
			for _, status := range s.Live(now) {
				if _, seen := explained[status.ID]; !seen || status.WaitingFor != "" {
					explained[status.ID] = at
				} else if at-explained[status.ID] > time.Second {
					silent[status.ID] = append(silent[status.ID], at)
				}
			}
			return nil
		}
		for _, job := range config.Jobs {
			for i := range job.Stages {
				job.Stages[i].Replicas = 0 // The short wait for an executor near the input needs no reason.
			}
		}
		result, err := sim.Run(config)
		if err != nil {
			t.Fatal(err)
		}
		for id, times := range silent {
			for _, at := range times {
				if result.Jobs[id].MeanCPUs(at-time.Second, at) == 0 {
					t.Fatalf("%s ran nothing at %s, and did not say why", id, at)
				}
			}
		}
	})
}
