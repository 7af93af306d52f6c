//go:build chaos && linux

package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/test/testbed"
)

var (
	faults = flag.Int("faults", 1, "strike at least this many faults, and every kind at least once")
	seed   = flag.Uint64("seed", 0, "chooses the trials; 0 picks one at random")
)

func TestMain(m *testing.M) {
	// Each intercepted coordinator keeps a goroutine in system calls, and must not wait for the others'.
	runtime.GOMAXPROCS(max(32, runtime.NumCPU()))
	testbed.MainIsolated(m)
}

// A scenario is the plan of one trial.
type scenario struct {
	name string
	// faults is the least number of faults that the trial injects.
	faults int
	run    func(*trial)
}

// A suite is what all trials share.
type suite struct {
	references map[string]reference
	// commitSteps is how many changes to the file system a commit makes.
	commitSteps int

	mu     sync.Mutex
	struck map[string]int
}

// plan starts with every kind of fault once, and adds trials until there are enough faults. Those
// that come next crash a commit at each of its steps in turn.
func (s *suite) plan(random *rand.Rand) []scenario {
	planned := append(s.everyKind(random), scenario{"few-descriptors", 1, fewDescriptors})
	var more []scenario
	for step := range s.commitSteps {
		more = append(more, crashInCommit(step))
	}
	count := 0
	for i := 0; i < len(planned) || count < *faults; i++ {
		if len(more) == 0 {
			more = s.everyKind(random)
			for range 6 {
				more = append(more, mixture(random))
			}
			random.Shuffle(len(more), func(a, b int) { more[a], more[b] = more[b], more[a] })
		}
		if i == len(planned) {
			planned, more = append(planned, more[0]), more[1:]
		}
		count += planned[i].faults
	}
	return planned
}

func (s *suite) everyKind(random *rand.Rand) []scenario {
	var all []scenario
	for _, f := range passingFaults {
		all = append(all, alone(f))
	}
	return append(all,
		mixture(random),
		crashInCommit(random.IntN(s.commitSteps)),
		pauseInCommit(random.IntN(s.commitSteps)),
		scenario{"cut-between-executors", 1, cutBetweenExecutors},
		scenario{"corrupt-segments", 1, corruptSegments},
		scenario{"delete-segments", 1, deleteSegments},
		scenario{"rerun-random-mapper", 1, rerunRandomMapper},
		scenario{"full-executor-disk", 1, fullExecutorDisk},
		scenario{"full-coordinator-disk", 1, fullCoordinatorDisk},
		scenario{"full-output-disk", 1, fullOutputDisk},
		scenario{"append-to-input", 1, appendToInput},
		scenario{"replace-input", 1, replaceInput},
		scenario{"truncate-input", 1, truncateInput},
		scenario{"resume-on-cluster", 2, resumeOnCluster},
		scenario{"resume-local-run", 1, resumeLocalRun},
		scenario{"resume-damaged-progress", 2, resumeDamagedProgress},
		scenario{"incremental", 2, incrementalRuns},
	)
}

func TestFaults(t *testing.T) {
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e6)
	}
	fmt.Printf("-seed %d -faults %d\n", *seed, *faults)
	s := &suite{references: runReferences(t), struck: map[string]int{}}
	if !t.Run("undisturbed", func(t *testing.T) { s.commitSteps = countCommitSteps(s.newTrial(t, 0)) }) {
		return
	}
	t.Cleanup(func() { s.report(t) })
	for i, planned := range s.plan(rand.New(rand.NewPCG(*seed, 0))) {
		t.Run(fmt.Sprintf("%03d-%s", i+1, planned.name), func(t *testing.T) {
			t.Parallel()
			trial := s.newTrial(t, uint64(i+1))
			planned.run(trial)
			if trial.faults < planned.faults {
				t.Errorf("only %d of %d faults struck", trial.faults, planned.faults)
			}
		})
	}
}

func (s *suite) report(t *testing.T) {
	var table strings.Builder
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(s.struck)) {
		fmt.Fprintf(&table, "%5d  %s\n", s.struck[kind], kind)
		total += s.struck[kind]
	}
	verdict := "no wrong output, hang or leftover process"
	if t.Failed() {
		verdict = "some trials failed"
	}
	fmt.Printf("%s%5d  faults struck with -seed %d: %s\n", &table, total, *seed, verdict)
}
