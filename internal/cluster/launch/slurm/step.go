package slurm

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Shell returns the command that runs sh on the node, in a job step of its own, with all that was granted there.
//
// Each node has its own step because one srun cannot ask for different resources on each node, and because a step
// ends when one of its nodes fails.
func (n Node) Shell() *exec.Cmd { return n.srun(context.Background(), "/bin/sh") }

func (n Node) srun(ctx context.Context, argv ...string) *exec.Cmd {
	flags := []string{
		"--job-name=sluice", "--nodes=1", "--ntasks=1", "--nodelist=" + n.Name,
		// Take all of the job's processors and memory on the node, even if another step has them, as under `srun --pty`.
		"--whole", "--mem=0", "--overlap", "--cpu-bind=none",
		// Without --unbuffered, Slurm holds stdout back until a line ends. The working folder may exist only here.
		"--unbuffered", "--quiet", "--mpi=none", "--export=ALL", "--chdir=/",
	}
	// By default a step asks for GPUs as the job did, which is too many for one node or too few. --gres=gpu:N is refused
	// if the job's nodes have different numbers.
	if n.GPUs > 0 {
		flags = append(flags, "--gpus="+strconv.Itoa(n.GPUs))
	} else if n.jobHasGPUs {
		flags = append(flags, "--gres=none")
	}
	if n.hetGroup != "" {
		flags = append(flags, "--het-group="+n.hetGroup)
	}
	cmd := exec.CommandContext(ctx, "srun", append(flags, argv...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), misleadsStep)
	return cmd
}

// keptPrefixes start the names of the Slurm variables that say which cluster and job this is. srun reads no options
// from them that its flags do not override.
var keptPrefixes = []string{
	"SLURM_CONF", "SLURM_JWT", "SLURM_SACK_", "SLURM_WORKING_CLUSTER", "SLURM_CLUSTER_NAME", "SLURM_NODE_ALIASES", "SLURM_SPANK_",
	"SLURM_JOB_", "SLURM_HET_SIZE", "SLURM_ARRAY_", "SLURM_SUBMIT_", "SLURM_RESTART_COUNT", "SLURM_TMPDIR",
}

// gpuVariables name the GPUs of the node that this process runs on. Slurm sets them anew only on nodes that have some.
var gpuVariables = []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"}

// misleadsStep reports whether an entry of the environment must be hidden from srun. It takes about eighty of its
// options from variables, many of which sbatch sets to describe the whole job, such as SLURM_NTASKS_PER_NODE. Others, such as
// SLURM_LABELIO, would alter the step's output.
func misleadsStep(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	isSlurms := hasPrefix("SLURM_") || hasPrefix("SLURMD_") || hasPrefix("SRUN_")
	return isSlurms && !slices.ContainsFunc(keptPrefixes, hasPrefix) || slices.Contains(gpuVariables, name)
}

// probeTimeout limits the wait for a node that may be down.
const probeTimeout = 20 * time.Second

// IsShared reports whether the allocation's other nodes see the same folder as this machine. It makes a file there, and
// looks for it from another node. If that cannot be done, it assumes the usual case, which is a shared folder.
func IsShared(ctx context.Context, nodes []Node, folder string) bool {
	other := slices.IndexFunc(nodes, func(n Node) bool { return n.Name != os.Getenv("SLURMD_NODENAME") })
	if other < 0 {
		return true
	}
	marker, err := os.CreateTemp(folder, ".sluice-probe-")
	if err != nil {
		return true
	}
	defer func() { _, _ = marker.Close(), os.Remove(marker.Name()) }()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	const absent = "the file is absent"
	answer, _ := nodes[other].srun(ctx, "/bin/sh", "-c", `test -e "$1" || echo "$2"`, "sh", marker.Name(), absent).Output()
	return !strings.Contains(string(answer), absent)
}
