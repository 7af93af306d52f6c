package main

import (
	"fmt"
	"log"
	"math"
	"syscall"
	"time"

	"sluice/coordinator/scheduler/sim"
	"sluice/internal/plan"
)

var weights = map[string]float64{"ads": 3, "research": 1, "logs": 2}

// shared returns a cluster whose executors have 8 slots each.
func shared(executors int, jobs ...sim.Job) sim.Config {
	config := cluster(executors, 8, sim.Stage{})
	config.Jobs, config.Pools, config.StopTime = jobs, weights, 500*time.Millisecond
	return config
}

// backlog returns a job in a pool, with enough maps to keep so many slots busy for a time.
func backlog(id, pool string, cpus int, each time.Duration, slots int, span time.Duration) sim.Job {
	job := sim.Maps(id, (int(span/each)+2)*slots/cpus, each, plan.Needs{CPUs: cpus})
	job.Plan.Pool = pool
	return job
}

// runFor runs the cluster for a time, and then kills the jobs that are left.
func runFor(config sim.Config, span time.Duration) map[string]*sim.JobResult {
	config.KeepRuns, config.KillAt = true, span
	result, err := sim.Run(config)
	if err != nil {
		log.Fatal(err)
	}
	return result.Jobs
}

func shares() {
	const from, span = time.Minute, 20 * time.Minute
	for _, executors := range []int{1, 32} {
		for _, sizes := range [][3]int{{1, 1, 1}, {1, 4, 2}} {
			slots := 8 * executors
			jobs := runFor(shared(executors,
				backlog("ads", "ads", sizes[0], 10*time.Second, slots, span),
				backlog("research", "research", sizes[1], 30*time.Second, slots, span),
				backlog("logs", "logs", sizes[2], 5*time.Second, slots, span)), span)
			var all, worst float64
			for _, job := range jobs {
				all += job.MeanCPUs(from, span)
			}
			for pool, job := range jobs {
				worst = max(worst, math.Abs(job.MeanCPUs(from, span)/all/(weights[pool]/6)-1))
			}
			fmt.Printf("shares: %d slots, weights 3, 1 and 2, tasks of %v processors: no pool is more than %.1f%% from its share\n", slots, sizes, 100*worst)
		}
	}
}

func preemption() {
	const arrives = time.Minute
	for _, executors := range []int{1, 256} {
		slots := 8 * executors
		late := backlog("ads", "ads", 1, time.Hour, slots, 0)
		late.At = arrives
		jobs := runFor(shared(executors, backlog("research", "research", 1, time.Hour, slots, 0), late), 2*arrives)
		at, ever := jobs["ads"].Reached(slots * 3 / 4)
		if !ever {
			log.Fatal("the pool never got its share")
		}
		fmt.Printf("preemption: %d slots full of tasks of an hour: a pool has its %d after %.1fs, and %d attempts gave way\n",
			slots, slots*3/4, (at - arrives).Seconds(), jobs["research"].Status.Steps[0].Preempted)
	}
}

// mixed returns jobs whose tasks take 1, 2, 3, 4 and 8 processors, with enough of them for a time.
func mixed(slots int, span time.Duration) (jobs []sim.Job) {
	for i, cpus := range []int{1, 2, 3, 4, 8} {
		jobs = append(jobs, backlog(fmt.Sprint(cpus), "", cpus, time.Duration(10+5*i)*time.Second, slots, span))
	}
	return jobs
}

func utilisation() {
	const from, span = 2 * time.Second, 20 * time.Minute
	for _, executors := range []int{1, 4, 64} {
		slots := 8 * executors
		jobs := runFor(shared(executors, mixed(slots, span)...), span)
		busy := 0.0
		for _, job := range jobs {
			busy += job.MeanCPUs(from, span)
		}
		fmt.Printf("utilisation: %d slots, five jobs with tasks of 1, 2, 3, 4 and 8 processors: %.1f%% busy, %.1f%% with the largest\n",
			slots, 100*busy/float64(slots), 100*jobs["8"].MeanCPUs(from, span)/float64(slots))
	}
}

// cost measures real processor time, and so is the one figure that depends on the machine.
func cost() {
	const executors, tasks = 256, 100_000
	var contending []sim.Job
	for i := range 20 {
		job := sim.Maps(fmt.Sprint(i), tasks/20, 10*time.Second, plan.Needs{CPUs: 1 << (i % 4)})
		job.Plan.Pool, job.At = []string{"ads", "research", "logs"}[i%3], time.Duration(1+10*i)*time.Second
		contending = append(contending, job)
	}
	for _, jobs := range [][]sim.Job{{sim.Maps("one", tasks, 10*time.Second, plan.Needs{})}, contending} {
		before := processorTime()
		if _, err := sim.Run(shared(executors, jobs...)); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("cost: %d executors, %d tasks in %d jobs: %s of processor time for each task, the simulator's included\n",
			executors, tasks, len(jobs), ((processorTime() - before) / tasks).Round(time.Microsecond))
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // This fails only for an invalid argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
