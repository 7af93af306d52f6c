package web

import (
	"cmp"
	"slices"

	"sluice/internal/protocol"
)

// A pool sums up the live jobs that use one share of a cluster.
type pool struct {
	Name string `json:"name"`
	Jobs int    `json:"jobs"`
	// Waiting counts the jobs that run nothing.
	Waiting  int                `json:"waiting"`
	Reserved protocol.Resources `json:"reserved"`
}

func listPools(c *call) (any, error) {
	jobs, err := c.Live(c.ctx)
	slices.SortFunc(jobs, func(a, b protocol.Job) int { return cmp.Compare(a.Status.Pool, b.Status.Pool) })
	pools := []pool{}
	for i, job := range jobs {
		if i == 0 || job.Status.Pool != jobs[i-1].Status.Pool {
			pools = append(pools, pool{Name: job.Status.Pool})
		}
		p, held := &pools[len(pools)-1], job.Status.Reserved
		p.Jobs++
		if job.Status.WaitingFor != "" {
			p.Waiting++
		}
		p.Reserved = protocol.Resources{CPUs: p.Reserved.CPUs + held.CPUs, Memory: p.Reserved.Memory + held.Memory, GPUs: p.Reserved.GPUs + held.GPUs}
	}
	return pools, err
}
