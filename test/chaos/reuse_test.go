//go:build chaos && linux

package chaos

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/test/testbed"
)

// prepareReuse is prepare for a trial that counts how many tasks run again.
func (tr *trial) prepareReuse() {
	tr.speculate, tr.reuses = false, true
	tr.prepare(pick(tr.random, plainJob, loopJob, loopJob, mapOnlyJob), embedded)
}

// holdMidway starts a job, holds a random task of it, and waits until other tasks have finished. It
// returns that task, and a number of tasks that are known to have finished.
func (tr *trial) holdMidway(start func()) (held string, finished int) {
	held = pick(tr.random, tr.reference.tasks...)
	tr.t.Log("holding", held)
	tr.hold(held)
	start()
	tr.reach(held)
	tr.during("other tasks finished", func() bool {
		finished = 0
		for _, step := range tr.status().Steps {
			finished += step.Map.Done + step.Reduce.Done
		}
		return finished >= inputFiles-1
	})
	return held, finished
}

// checkReused fails unless the runs since a point in the gates' log skipped at least the given number of tasks.
func (tr *trial) checkReused(since, least int) {
	tr.t.Helper()
	ran := tr.log()[since:]
	if most := len(tr.reference.tasks) - least; len(ran) > most {
		tr.t.Errorf("%d tasks ran, and at most %d had to: %v", len(ran), most, ran)
	}
}

// resumeOnCluster kills a job, cuts the power, and resumes it. The coordinator of the resumed job dies too.
func resumeOnCluster(tr *trial) {
	tr.prepareReuse()
	held, finished := tr.holdMidway(tr.launch)
	tr.Must("kill", "last")
	tr.awaitExit(130)
	tr.struck("kill-everything", killEverything(tr, nil)())
	tr.checkOutput(tr.old)

	since, arrived := len(tr.log()), len(tr.arrivals(held))
	tr.client = tr.Client("run", "--json", "--resume", "job.toml").Start()
	tr.during(held+" arrived again", func() bool { return len(tr.arrivals(held)) > arrived })
	tr.struck("kill-coordinator-of-resumed-job", killCoordinator(tr, nil)())
	tr.release(held)
	tr.succeed()
	tr.checkReused(since, finished)
}

func (tr *trial) localRun(flags ...string) *testbed.Process {
	must(tr.t, os.MkdirAll(tr.Path("scratch"), 0o700))
	run := tr.Client(append([]string{"run", "job.toml", "--json", "--slots", "2", "--scratch", "scratch"}, flags...)...)
	run.Env = []string{"NODE=here"}
	return run.Start()
}

// killLocalRun is a reboot in the middle of a job: the run gets SIGKILL, and its scratch folder is lost.
func (tr *trial) killLocalRun() (finished int) {
	tr.prepareReuse()
	tr.Env = append(tr.Env, "SLUICE_CLUSTER=")
	held, finished := tr.holdMidway(func() { tr.client = tr.localRun() })
	tr.struck("kill-local-run", tr.client.Kill())
	tr.AwaitIdle()
	must(tr.t, os.RemoveAll(tr.Path("scratch")))
	tr.release(held)
	tr.checkOutput(tr.old)
	return finished
}

func (tr *trial) resumeLocally() {
	tr.t.Helper()
	tr.client = tr.localRun("--resume")
	tr.awaitExit(0)
	tr.checkOutput(tr.reference.result)
	if entries, err := os.ReadDir(tr.Path(outputParent)); err != nil || len(entries) != 1 {
		tr.t.Errorf("beside the output are %v (%v)", entries, err)
	}
}

func resumeLocalRun(tr *trial) {
	finished := tr.killLocalRun()
	since := len(tr.log())
	tr.resumeLocally()
	tr.checkReused(since, finished)
}

func resumeDamagedProgress(tr *trial) {
	tr.killLocalRun()
	tr.struck("damage-kept-work", tr.damageKept(tr.Path("home", ".cache", "sluice", "results")))
	tr.resumeLocally()
}

// damageKept flips a bit in, truncates or deletes a third of the files in some caches, and reports whether there were any.
func (tr *trial) damageKept(caches ...string) bool {
	var paths []string
	for _, cache := range caches {
		must(tr.t, filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				paths = append(paths, path)
			}
			return err
		}))
	}
	for _, i := range tr.random.Perm(len(paths))[:(len(paths)+2)/3] {
		data, err := os.ReadFile(paths[i])
		must(tr.t, err)
		must(tr.t, os.Remove(paths[i]))
		switch how := tr.random.IntN(4); {
		case how == 0 || len(data) == 0:
			continue
		case how == 1:
			data = data[:tr.random.IntN(len(data))]
		default:
			data[tr.random.IntN(len(data))] ^= 1 << tr.random.IntN(8)
		}
		must(tr.t, os.WriteFile(paths[i], data, 0o600))
	}
	return len(paths) > 0
}

// incrementalRuns injects faults into a run in which one input file is cut short. With that file restored, the next
// run must give the right answer from the other files' work, and so must one after damage to the caches.
func incrementalRuns(tr *trial) {
	tr.prepareReuse()
	settings, err := os.ReadFile(tr.Path("job.toml"))
	must(tr.t, err)
	tr.Write("job.toml", "incremental = true\n"+string(settings))
	file := tr.random.IntN(inputFiles)
	_, shorter, _ := strings.Cut(inputText(file), "\n")
	tr.Write(inputName(file), shorter)

	held, _ := tr.holdMidway(tr.launch)
	f := pick(tr.random, slices.DeleteFunc(slices.Clone(passingFaults), func(f fault) bool {
		return f.name != "kill-coordinator" && f.name != "kill-everything"
	})...)
	tr.struck(f.name+"-of-incremental-job", f.strike(tr, nil)())
	tr.release(held)
	tr.awaitExit(0)

	tr.Write(inputName(file), inputText(file))
	since := len(tr.log())
	tr.client = tr.Client("run", "--json", "job.toml").Start()
	tr.succeed()
	tr.checkReused(since, inputFiles-1)

	caches, err := filepath.Glob(tr.Path("data", "*", "sluice-executor", "cache"))
	must(tr.t, err)
	tr.struck("damage-kept-work", tr.damageKept(caches...))
	tr.client = tr.Client("run", "--json", "job.toml").Start()
	tr.succeed()
}
