package daemon

import (
	"context"
	"net/http"
	"sync/atomic"

	"sluice/executor"
	"sluice/internal/metrics"
	"sluice/internal/protocol"
)

// gather leaves the cluster's figures to the coordinator in charge, so that sums count each once.
func (l *leader) gather(ctx context.Context, page *metrics.Page) error {
	leading := l.leading.Load() != nil
	page.Add(metrics.Gauge, "sluice_coordinator_leading", "1 if this coordinator is in charge, 0 for a standby.", metrics.Bit(leading))
	if !leading {
		return nil
	}
	return l.site.Gather(ctx, page)
}

func (l *leader) attempts(ctx context.Context, jobID string) []protocol.Attempt {
	if c := l.leading.Load(); c != nil {
		return c.Attempts(ctx, jobID)
	}
	return nil
}

func executorMetrics(slots int, working *atomic.Pointer[executor.Executor]) http.Handler {
	return metrics.Handler(func(_ context.Context, page *metrics.Page) error {
		var counts executor.Counts
		if e := working.Load(); e != nil {
			counts = e.Counts()
		}
		page.Add(metrics.Gauge, "sluice_executor_slots", "Tasks that may run at once.", float64(slots))
		page.Add(metrics.Gauge, "sluice_executor_attempts_under_way", "Attempts that run, copy their input or wait for a slot.", float64(counts.Active))
		page.AddBy(metrics.Counter, "sluice_executor_attempts_total", "Attempts that have ended here.", "outcome", map[string]float64{
			"succeeded": float64(counts.Succeeded), "failed": float64(counts.Failed), "stopped": float64(counts.Stopped),
		})
		page.Add(metrics.Counter, "sluice_executor_command_cpu_seconds_total", "Processor time of successful attempts' commands.", counts.CommandTime.Seconds())
		return nil
	})
}
