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
		p := &pools[len(pools)-1]
		p.Jobs, p.Reserved = p.Jobs+1, p.Reserved.Plus(job.Status.Reserved)
		if job.Status.WaitingFor != "" {
			p.Waiting++
		}
	}
	return pools, err
}
