// Package slurm reads the Slurm allocation that this process runs in, and starts job steps on its nodes with srun.
//
// Call Nodes, and give each Node's Shell to package launch. Modules returns the part of the environment that a job's
// commands need in order to find the software that was loaded with `module load`.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/fault"
)

// A Node is one node of an allocation, with what was granted on it.
type Node struct {
	Name       string
	CPUs, GPUs int
	// Memory is in bytes. It is zero if the cluster does not allocate memory.
	Memory int64

	// hetGroup is the node's component in a heterogeneous job, or "" in an ordinary one.
	hetGroup string
	// jobHasGPUs is set if any node of that job or component has one.
	jobHasGPUs bool
}

// Nodes returns the nodes of the allocation.
//
// The processors come from SLURM_JOB_CPUS_PER_NODE, which leaves out the threads that the job asked not to use. Memory
// and GPUs come from scontrol, because the environment only repeats the request: it has no amount for --mem=0, and
// does not say how --gpus was spread over the nodes.
func Nodes(ctx context.Context) ([]Node, error) {
	id := os.Getenv("SLURM_JOB_ID")
	if id == "" {
		return nil, fault.New(fault.Refused, "--slurm works only inside a Slurm allocation, and SLURM_JOB_ID is not set").
			WithNext("put the command in a script for sbatch, or put salloc before it, as in: salloc --nodes=2 sluice run job.toml --slurm")
	}
	if task := os.Getenv("SLURM_PROCID"); task != "" && task != "0" {
		return nil, fault.New(fault.Refused, "srun has started sluice once for each task, but --slurm starts the other nodes by itself").
			WithNext("remove srun from before the command")
	}
	details, err := scontrol(ctx, "show", "job", "--details", id)
	if err != nil {
		return nil, err
	}
	nodes, err := parseAllocation(id, details, func(list string) ([]string, error) { return expandHosts(ctx, list) })
	if err != nil {
		return nil, fault.New(fault.Refused, "cannot use Slurm job %s: %w", id, err)
	}
	return nodes, nil
}

func scontrol(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "scontrol", args...).Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", fault.New(fault.Unreachable, "scontrol %s failed: %s", strings.Join(args, " "), strings.TrimSpace(string(exit.Stderr)+string(output)))
	} else if err != nil {
		return "", fault.New(fault.Refused, "--slurm needs Slurm's scontrol and srun on PATH: %w", err)
	}
	return string(output), nil
}

// expandHosts turns a list such as n[08-10],gpu1 into names.
func expandHosts(ctx context.Context, list string) ([]string, error) {
	if !strings.Contains(list, "[") {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }), nil
	}
	names, err := scontrol(ctx, "show", "hostnames", list)
	return strings.Fields(names), err
}

var (
	jobLine   = regexp.MustCompile(`(?m)^JobId=(\d+)(?: HetJobId=(\d+) HetJobOffset=(\d+))?`)
	stateLine = regexp.MustCompile(`(?m)^\s+JobState=(\S+)`)
	// grantLine matches "Nodes=n[1-2] CPU_IDs=0-3 Mem=4000 GRES=gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:2)".
	grantLine = regexp.MustCompile(`(?m)^\s+Nodes=(\S+) CPU_IDs=\S* Mem=(\d+)(?: GRES=(\S*))?`)
	gpuGrant  = regexp.MustCompile(`^(?:gres/)?gpu(?::[^:(]+)?:(\d+)(?:\(|$)`)
)

// parseAllocation reads what scontrol shows for a job ID. That is several jobs for the ID of an array, of which only one
// is wanted, and for a heterogeneous job, whose components are all wanted.
func parseAllocation(id, details string, expand func(list string) ([]string, error)) (nodes []Node, err error) {
	for record := range strings.SplitSeq(details, "\n\n") {
		job := jobLine.FindStringSubmatch(record)
		if job == nil || job[1] != id && job[2] != id {
			continue
		}
		if state := stateLine.FindStringSubmatch(record); state != nil && state[1] != "RUNNING" && state[1] != "CONFIGURING" {
			return nil, fmt.Errorf("its state is %s", state[1])
		}
		component, err := parseComponent(record, job[3], expand)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, component...)
	}
	if len(nodes) == 0 {
		return nil, errors.New("scontrol shows no nodes for it")
	}
	return nodes, nil
}

func parseComponent(record, hetGroup string, expand func(list string) ([]string, error)) (nodes []Node, err error) {
	cpus, err := grantedCPUs(hetGroup, expand)
	if err != nil {
		return nil, err
	}
	hasGPUs := false
	for _, grant := range grantLine.FindAllStringSubmatch(record, -1) {
		names, err := expand(grant[1])
		if err != nil {
			return nil, err
		}
		mebibytes, _ := strconv.ParseInt(grant[2], 10, 64) // The pattern matches only digits.
		gpus := countGPUs(grant[3])
		hasGPUs = hasGPUs || gpus > 0
		for _, name := range names {
			if cpus[name] == 0 {
				return nil, fmt.Errorf("SLURM_JOB_NODELIST and SLURM_JOB_CPUS_PER_NODE give no processors for its node %s", name)
			}
			nodes = append(nodes, Node{Name: name, CPUs: cpus[name], GPUs: gpus, Memory: mebibytes << 20, hetGroup: hetGroup})
		}
	}
	for i := range nodes {
		nodes[i].jobHasGPUs = hasGPUs
	}
	return nodes, nil
}

func countGPUs(resources string) (total int) {
	for resource := range strings.SplitSeq(resources, ",") {
		if gpus := gpuGrant.FindStringSubmatch(resource); gpus != nil {
			count, _ := strconv.Atoi(gpus[1]) // The pattern matches only digits.
			total += count
		}
	}
	return total
}

var cpuRun = regexp.MustCompile(`^(\d+)(?:\(x(\d+)\))?$`)

// grantedCPUs pairs the job's nodes with their numbers of processors. "4(x2),2" means 4, 4 and 2.
func grantedCPUs(hetGroup string, expand func(list string) ([]string, error)) (map[string]int, error) {
	suffix := ""
	if hetGroup != "" {
		suffix = "_HET_GROUP_" + hetGroup
	}
	names, err := expand(os.Getenv("SLURM_JOB_NODELIST" + suffix))
	if err != nil {
		return nil, err
	}
	counts, cpus := os.Getenv("SLURM_JOB_CPUS_PER_NODE"+suffix), map[string]int{}
	for text := range strings.SplitSeq(counts, ",") {
		run := cpuRun.FindStringSubmatch(text)
		if run == nil {
			return nil, fmt.Errorf("SLURM_JOB_CPUS_PER_NODE%s is %q, and not a list such as 4(x2),2", suffix, counts)
		}
		count, _ := strconv.Atoi(run[1])
		repeats, _ := strconv.Atoi(run[2]) // It is 0 if there is no "(xN)".
		repeats = min(max(repeats, 1), len(names))
		for _, name := range names[:repeats] {
			cpus[name] = count
		}
		names = names[repeats:]
	}
	return cpus, nil
}
