package driver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sluice/executor/machine"
	"sluice/internal/cluster/launch"
	"sluice/internal/cluster/launch/slurm"
	"sluice/internal/plan"
)

// nodePatience allows for a busy slurmctld, and for a site's prolog on each node.
const nodePatience = 5 * time.Minute

// An allocation is the Slurm allocation in which a Session runs its jobs.
type allocation struct {
	nodes []slurm.Node
	// isShared maps a folder to a function that reports whether all nodes see it.
	isShared sync.Map
}

// slurmHosts returns a host for each node, whose executor offers what was granted there unless a flag says otherwise.
func (d *Driver) slurmHosts(nodes []slurm.Node) (hosts []launch.Host) {
	var typed machine.Resources
	if d.HasFlag("slots") {
		typed.Slots = d.Slots
	}
	for _, node := range nodes {
		offer := typed.WithGrant(node.CPUs, node.Memory)
		flags := []string{fmt.Sprint("--slots=", offer.Slots)}
		if node.Memory > 0 {
			flags = append(flags, fmt.Sprint("--memory=", max(offer.Memory, 1<<20)), fmt.Sprint("--memory-for-tasks=", offer.MemoryForTasks))
		}
		// Slurm names a step's GPUs in CUDA_VISIBLE_DEVICES. Without that, an executor would offer every GPU of its node.
		if node.GPUs == 0 && !d.HasFlag("gpus") {
			flags = append(flags, "--gpus=none")
		}
		hosts = append(hosts, launch.Host{
			Name: node.Name, Command: node.Shell, Flags: flags, Patience: nodePatience, SharesFiles: true, HasEnvironment: true,
			Advice: "check that `srun --overlap hostname` works in this allocation",
		})
	}
	return hosts
}

// prepare returns a copy of a job whose commands find the loaded modules, and which can be resumed on other nodes.
func (a *allocation) prepare(ctx context.Context, job *plan.Job) *plan.Job {
	prepared := *job
	prepared.Portable, prepared.Environment.Modules = true, slurm.Modules()
	if output := job.CheckpointName(); filepath.IsAbs(output) {
		folder := nearestExisting(filepath.Dir(output))
		isShared, _ := a.isShared.LoadOrStore(folder, sync.OnceValue(func() bool { return slurm.IsShared(ctx, a.nodes, folder) }))
		prepared.CheckpointBesideOutput = isShared.(func() bool)()
	}
	return &prepared
}

// nearestExisting returns an absolute folder or, if it has yet to be made, the one in which that will happen.
func nearestExisting(folder string) string {
	if _, err := os.Stat(folder); err != nil && folder != filepath.Dir(folder) {
		return nearestExisting(filepath.Dir(folder))
	}
	return folder
}
