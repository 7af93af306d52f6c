package task

import (
	"crypto/rand"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"sluice/executor/cache"
	"sluice/executor/process"
	"sluice/executor/reuse"
	"sluice/executor/setup"
	"sluice/executor/sideinput"
	"sluice/executor/virtualenv"
	"sluice/executor/workdir"
)

// A jobState is what the attempts of one job share on a Runner.
type jobState struct {
	reuse *reuse.Job
	sides sideinput.Cache
	// setup is created when an attempt first needs it.
	setup func() *setup.Job
	// byFile holds the stageSources whose mapper is known to use SLUICE_INPUT_FILE.
	byFile sync.Map

	mu        sync.Mutex
	copyPools map[copyPoolKey]*workdir.CopyPool
	// closers delete the job's files.
	closers []io.Closer
}

type copyPoolKey struct {
	files *workdir.Prepared
	root  string
}

func (rn *Runner) jobState(jobID string) *jobState {
	job := &jobState{reuse: reuse.NewJob(rn.options.Cache), copyPools: map[copyPoolKey]*workdir.CopyPool{}}
	job.setup = sync.OnceValue(func() *setup.Job {
		dir := filepath.Join(workRoot(rn.options.Dirs[0]), fmt.Sprint("_setup-", rn.serial.Add(1)))
		created := setup.New(dir, rn.launcher, process.Share{Processors: rn.options.Slots, GPUs: rn.options.GPUs}, rn.options.VirtualenvDir, rn.options.Token)
		job.mu.Lock()
		defer job.mu.Unlock()
		job.closers = append(job.closers, created)
		return created
	})
	state, _ := rn.jobs.LoadOrStore(jobID, job)
	return state.(*jobState)
}

// copyPool returns the reusable copies of the shipped files on the disk that holds root.
func (j *jobState) copyPool(files *workdir.Prepared, root string) *workdir.CopyPool {
	j.mu.Lock()
	defer j.mu.Unlock()
	key := copyPoolKey{files, root}
	if j.copyPools[key] == nil {
		j.copyPools[key] = workdir.NewCopyPool(files, filepath.Join(root, "_files-"+rand.Text()[:10]))
		j.closers = append(j.closers, j.copyPools[key])
	}
	return j.copyPools[key]
}

// DropJob deletes the Runner's copies of a job's shipped files and side inputs, and what its setup
// created. The job must have no attempt running.
func (rn *Runner) DropJob(jobID string) {
	if state, ok := rn.jobs.LoadAndDelete(jobID); ok {
		state.(*jobState).close()
	}
	virtualenv.Store(rn.options.VirtualenvDir).Expire()
}

func (j *jobState) close() {
	j.sides.Clear()
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, closer := range slices.Backward(j.closers) {
		_ = closer.Close() // The Runner deletes leftovers when it closes.
	}
}

// DropCheckpointedMaps deletes a stage's map output from a checkpoint that now has the stage's result.
func (rn *Runner) DropCheckpointedMaps(jobID string, stage, round int, checkpoint *cache.Cache) {
	if state, ok := rn.jobs.Load(jobID); ok {
		state.(*jobState).reuse.DropCheckpointedMaps(stage, round, checkpoint)
	}
}
