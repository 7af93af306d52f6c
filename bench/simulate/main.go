// Simulate prints the scheduler's figures for clusters too large to test for real. All times are simulated, so the figures
// depend only on the seed. The exception is cost.
//
//	go run ./bench/simulate [-seed N] [memory] [loss] [speculation] [locality] [speedup] [shares] [preemption] [utilisation] [cost]
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"runtime"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/coordinator/scheduler/sim"
	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const jobID = "01936f2a-7c00-7000-8000-000000000000"

var seed = flag.Uint64("seed", 1, "the seed of every run")

func main() {
	log.SetFlags(0)
	flag.Parse()
	figures := map[string]func(){
		"memory": memory, "loss": loss, "speculation": speculation, "locality": locality, "speedup": speedup,
		"shares": shares, "preemption": preemption, "utilisation": utilisation, "cost": cost,
	}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"memory", "loss", "speculation", "locality", "speedup", "shares", "preemption", "utilisation", "cost"}
	}
	for _, name := range names {
		if figures[name] == nil {
			log.Fatalf("there is no figure %q", name)
		}
		figures[name]()
	}
}

func cluster(executors, slots int, stage sim.Stage) sim.Config {
	job := &plan.Job{Attempts: 4, Speculate: true, Stages: []plan.Stage{{Sources: make([]plan.Source, 1)}}}
	return sim.Config{
		Seed: *seed, Executors: executors, Slots: slots, Limit: 24 * time.Hour,
		Network: sim.Network{Delay: 2 * time.Millisecond}, Sync: 10 * time.Millisecond,
		Jobs: []sim.Job{{ID: jobID, At: time.Second, Plan: job, Stages: []sim.Stage{stage}}},
	}
}

func run(config sim.Config) (took time.Duration, outcome *sim.JobResult) {
	result, err := sim.Run(config)
	if err != nil {
		log.Fatal(err)
	}
	if outcome = result.Jobs[jobID]; outcome.Status.State != protocol.Succeeded {
		log.Fatal(outcome.Status.Error)
	}
	return outcome.Status.Elapsed.Round(100 * time.Millisecond), outcome
}

func percent[N int64 | int | time.Duration](part, whole N) float64 {
	return 100 * float64(part) / float64(whole)
}

// memory measures the scheduler's heap at its peak: every map done, and every reducer running.
func memory() {
	const executors, maps, reducers = 2000, 100_000, 1000
	config := cluster(executors, 4, sim.Stage{Maps: maps, Reducers: reducers, Replicas: 3, MapTime: 5 * time.Second, ReduceTime: time.Minute, Spread: 0.3})
	config.Racks = 50
	var fullest *scheduler.Scheduler
	var checked time.Time
	errFull := errors.New("the scheduler is at its fullest")
	config.Watch = func(now time.Time, s *scheduler.Scheduler, _ []scheduler.JournalRecord) error {
		if now.Sub(checked) < time.Second {
			return nil
		}
		checked = now
		if status, ok := s.Status(now, jobID); ok && status.Steps[0].Reduce.Running == reducers {
			fullest = s
			return errFull
		}
		return nil
	}
	if _, err := sim.Run(config); !errors.Is(err, errFull) {
		log.Fatalf("the run ended with %v", err)
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	snapshot, err := json.Marshal(fullest.Snapshot(checked))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("memory: %d executors, %d maps with 3 replicas, %d reducers: the state is %d MiB, and a snapshot %d MiB\n",
		executors, maps, reducers, stats.HeapAlloc>>20, len(snapshot)>>20)
}

// sort is a job of ten waves of maps and one wave of reducers.
func sort() sim.Config {
	return cluster(1800, 2, sim.Stage{Maps: 36_000, Reducers: 1000, MapTime: 20 * time.Second, ReduceTime: time.Minute, Spread: 0.3})
}

func loss() {
	const at, away = 40 * time.Second, 15 * time.Second
	config := sort()
	calm, _ := run(config)
	for index := range config.Executors / 9 {
		config.Faults = append(config.Faults, sim.Fault{Kind: sim.Crash, Executor: 9 * index, At: at, For: away})
	}
	took, _ := run(config)
	fmt.Printf("loss: %d of %d executors killed at %s, back %s later with nothing: %s against %s, %.1f%% more\n",
		len(config.Faults), config.Executors, at, away, took, calm, percent(took-calm, calm))
}

func speculation() {
	config := sort()
	config.Slowness = map[int]float64{}
	for index := range config.Executors / 100 {
		config.Slowness[100*index] = 10
	}
	with, speculated := run(config)
	config.Jobs[0].Plan.Speculate = false
	without, plain := run(config)
	tasks := plain.Maps + plain.Reduces
	fmt.Printf("speculation: %d of %d executors ten times slower: %s with, %s without, %.0f%% saved for %.2f%% more attempts\n",
		len(config.Slowness), config.Executors, with, without, percent(without-with, without), percent(speculated.Maps+speculated.Reduces-tasks, tasks))
}

func locality() {
	const executors, slots = 256, 4
	for _, waves := range []int{1, 3, 10, 30} {
		maps := waves * executors * slots
		config := cluster(executors, slots, sim.Stage{Maps: maps, Replicas: 3, MapTime: 20 * time.Second, Spread: 0.3})
		config.Racks = 16
		took, outcome := run(config)
		config.Jobs[0].Stages[0].Replicas = 0
		unplaced, _ := run(config)
		counters := outcome.Status.Counters
		fmt.Printf("locality: %d executors, 3 replicas, %d maps: %.1f%% local, %.1f%% in the rack; %s against %s without locality\n",
			executors, maps, percent(counters[counter.MapLocal], int64(maps)), percent(counters[counter.MapRackLocal], int64(maps)), took, unplaced)
	}
}

func speedup() {
	for _, c := range []struct {
		executors, slots, maps int
		each                   time.Duration
	}{{256, 1, 2560, time.Second}, {1, 2, 2000, 3 * time.Millisecond}} {
		_, outcome := run(cluster(c.executors, c.slots, sim.Stage{Maps: c.maps, MapTime: c.each}))
		ideal := time.Duration(c.maps) * c.each / time.Duration(c.executors*c.slots)
		fmt.Printf("speedup: %d maps of %s on %d slots, with a journal sync of 10ms: %.1f%% of ideal\n",
			c.maps, c.each, c.executors*c.slots, percent(ideal, outcome.Status.Elapsed))
	}
}
