package web

import (
	"context"
	"errors"

	"sluice/internal/metrics"
	"sluice/internal/protocol"
)

// Gather adds the figures of the jobs, executors and schedules that the site shows.
func (s *Site) Gather(ctx context.Context, page *metrics.Page) error {
	src, err := s.shown()
	if err != nil {
		return err
	}
	jobs, jobsErr := src.jobs(ctx)
	nodes, nodesErr := src.Nodes(ctx)
	schedules, schedulesErr := src.schedules(ctx)
	gatherJobs(page, jobs)
	gatherNodes(page, nodes)
	gatherSchedules(page, schedules)
	return errors.Join(jobsErr, nodesErr, schedulesErr)
}

func zeros[T ~string](keys ...T) map[string]float64 {
	values := map[string]float64{}
	for _, key := range keys {
		values[string(key)] = 0
	}
	return values
}

// gatherJobs takes them the latest first.
func gatherJobs(page *metrics.Page, jobs []protocol.Job) {
	states := zeros(protocol.Queued, protocol.Running, protocol.Succeeded, protocol.Failed, protocol.Killed, protocol.Skipped)
	tasks := zeros("waiting", "running", "done")
	succeeded, took, failed := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, job := range jobs {
		s := job.Status
		states[string(s.State)]++
		if !s.State.Ended() {
			for _, step := range s.Steps {
				done, running := step.Map.Done+step.Reduce.Done, step.Map.Running+step.Copy.Running+step.Reduce.Running
				tasks["done"] += float64(done)
				tasks["running"] += float64(running)
				tasks["waiting"] += float64(step.Map.Total + step.Reduce.Total - done - running)
			}
			continue
		}
		if _, later := failed[s.Name]; !later {
			failed[s.Name] = metrics.Bit(s.State == protocol.Failed)
		}
		if _, later := succeeded[s.Name]; !later && s.State == protocol.Succeeded {
			succeeded[s.Name], took[s.Name] = float64(job.Until().Unix()), s.Elapsed.Seconds()
		}
	}
	page.AddBy(metrics.Gauge, "sluice_jobs", "Jobs that are live or in the history.", "state", states)
	page.AddBy(metrics.Gauge, "sluice_tasks", "Maps and reduces of live jobs.", "state", tasks)
	page.AddBy(metrics.Gauge, "sluice_job_last_failed", "1 if the latest ended job of this name failed.", "name", failed)
	page.AddBy(metrics.Gauge, "sluice_job_last_success_timestamp_seconds", "When the latest successful job of this name ended.", "name", succeeded)
	page.AddBy(metrics.Gauge, "sluice_job_last_success_duration_seconds", "How long the latest successful job of this name took.", "name", took)
}

func gatherNodes(page *metrics.Page, nodes []protocol.Node) {
	states, slots := zeros(protocol.Live, protocol.Lost, protocol.Excluded, protocol.Draining), zeros("used", "free")
	for _, node := range nodes {
		if states[string(node.State)]++; node.State != protocol.Lost {
			slots["used"] += float64(node.Running)
			slots["free"] += float64(max(0, node.Slots-node.Running))
		}
	}
	page.AddBy(metrics.Gauge, "sluice_executors", "Executors in the register.", "state", states)
	page.AddBy(metrics.Gauge, "sluice_slots", "Slots of the executors that are not lost.", "state", slots)
}

func gatherSchedules(page *metrics.Page, schedules []protocol.Schedule) {
	paused, queued := map[string]float64{}, map[string]float64{}
	for _, schedule := range schedules {
		paused[schedule.Name], queued[schedule.Name] = metrics.Bit(schedule.Paused), float64(schedule.Queued)
	}
	page.AddBy(metrics.Gauge, "sluice_schedule_paused", "1 if the schedule is paused.", "name", paused)
	page.AddBy(metrics.Gauge, "sluice_schedule_queued_runs", "Runs that are due and wait for an earlier one.", "name", queued)
}
