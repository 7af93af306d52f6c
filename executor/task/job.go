package task

import (
	"crypto/rand"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"sluice/executor/cache"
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

func (h *Runner) jobState(jobID string) *jobState {
	job := &jobState{reuse: reuse.NewJob(h.options.Cache), copyPools: map[copyPoolKey]*workdir.CopyPool{}}
	job.setup = sync.OnceValue(func() *setup.Job {
		dir := filepath.Join(workRoot(h.options.Dirs[0]), fmt.Sprint("_setup-", h.serial.Add(1)))
		created := setup.New(dir, h.launcher, h.options.VirtualenvDir, h.options.Token)
		job.mu.Lock()
		defer job.mu.Unlock()
		job.closers = append(job.closers, created)
		return created
	})
	state, _ := h.jobs.LoadOrStore(jobID, job)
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
func (h *Runner) DropJob(jobID string) {
	if state, ok := h.jobs.LoadAndDelete(jobID); ok {
		state.(*jobState).close()
	}
	virtualenv.Store(h.options.VirtualenvDir).Expire()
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
func (h *Runner) DropCheckpointedMaps(jobID string, stage, round int, checkpoint *cache.Cache) {
	if state, ok := h.jobs.Load(jobID); ok {
		state.(*jobState).reuse.DropCheckpointedMaps(stage, round, checkpoint)
	}
}
