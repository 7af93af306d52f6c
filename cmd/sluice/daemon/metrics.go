package daemon

import (
	"context"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"sluice/coordinator/web"
	"sluice/executor"
	"sluice/internal/protocol"
)

// A scrape is the set of metrics for one request. All values are read from the current state, so
// nothing is kept between requests.
type scrape []prometheus.Metric

func (s *scrape) add(kind prometheus.ValueType, name, help string, value float64) {
	*s = append(*s, prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), kind, value))
}

// addByLabel adds one series for each value of a label.
func (s *scrape) addByLabel(kind prometheus.ValueType, name, help, label string, values map[string]float64) {
	description := prometheus.NewDesc(name, help, []string{label}, nil)
	for key, value := range values {
		*s = append(*s, prometheus.MustNewConstMetric(description, kind, value, strings.ToValidUTF8(key, "\ufffd")))
	}
}

const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

// metricsHandler serves the metrics that collect adds, and those of the process. If collect fails
// the whole request fails, because a missing series could be mistaken for zero.
func metricsHandler(collect func(context.Context, *scrape) error) http.Handler {
	started := time.Now()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var s scrape
		if err := collect(r.Context(), &s); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // This fails only for an invalid argument.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		s.add(gauge, "process_start_time_seconds", "When the process started.", float64(started.Unix()))
		s.add(counter, "process_cpu_seconds_total", "Processor time of the process itself.", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
		s.add(gauge, "go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
		s.add(gauge, "go_memstats_heap_inuse_bytes", "Heap memory in use.", float64(memory.HeapInuse))

		registry := prometheus.NewRegistry()
		registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			for _, metric := range s {
				out <- metric
			}
		}))
		families, err := registry.Gather()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(w, family) // This fails only if the client has disconnected.
		}
	})
}

func (s *scrape) addExecutor(slots int, counts executor.Counts) {
	s.add(gauge, "sluice_executor_slots", "Tasks that may run at once.", float64(slots))
	s.add(gauge, "sluice_executor_attempts_under_way", "Attempts that run, copy their input or wait for a slot.", float64(counts.Active))
	s.addByLabel(counter, "sluice_executor_attempts_total", "Attempts that have ended here.", "outcome", map[string]float64{
		"succeeded": float64(counts.Succeeded), "failed": float64(counts.Failed), "stopped": float64(counts.Stopped),
	})
	s.add(counter, "sluice_executor_command_cpu_seconds_total", "Processor time of successful attempts' commands.", counts.CommandTime.Seconds())
}

// addCluster adds the metrics of the jobs, executors and schedules that a site shows.
func (s *scrape) addCluster(ctx context.Context, site *web.Site) error {
	jobs, nodes, schedules, err := site.State(ctx)
	s.addJobs(jobs)
	s.addSharing(jobs)

	states, slots := zeros(protocol.Live, protocol.Lost, protocol.Excluded, protocol.Draining), zeros("used", "free")
	memory, gpus := zeros("used", "free"), zeros("used", "free")
	for _, node := range nodes {
		states[string(node.State)]++
		if node.State != protocol.Lost {
			slots["used"] += float64(node.Running)
			slots["free"] += float64(max(0, node.Slots-node.Running))
			free := node.Offer().Minus(node.InUse)
			memory["used"] += float64(node.InUse.Memory)
			memory["free"] += float64(free.Memory)
			gpus["used"] += float64(node.InUse.GPUs)
			gpus["free"] += float64(free.GPUs)
		}
	}
	s.addByLabel(gauge, "sluice_executors", "Executors in the register.", "state", states)
	s.addByLabel(gauge, "sluice_slots", "Slots of the executors that are not lost.", "state", slots)
	s.addByLabel(gauge, "sluice_task_memory_bytes", "Memory that the executors that are not lost offer to tasks.", "state", memory)
	s.addByLabel(gauge, "sluice_gpus", "GPUs of the executors that are not lost.", "state", gpus)

	paused, queued := map[string]float64{}, map[string]float64{}
	for _, schedule := range schedules {
		paused[schedule.Name], queued[schedule.Name] = oneIf(schedule.Paused), float64(schedule.Queued)
	}
	s.addByLabel(gauge, "sluice_schedule_paused", "1 if the schedule is paused.", "name", paused)
	s.addByLabel(gauge, "sluice_schedule_queued_runs", "Runs that are due and wait for an earlier one.", "name", queued)
	return err
}

func zeros[T ~string](keys ...T) map[string]float64 {
	values := map[string]float64{}
	for _, key := range keys {
		values[string(key)] = 0
	}
	return values
}

// addJobs adds the metrics of the jobs, which must be ordered newest first.
func (s *scrape) addJobs(jobs []protocol.Job) {
	states := zeros(protocol.Queued, protocol.Running, protocol.Succeeded, protocol.Failed, protocol.Killed, protocol.Skipped)
	tasks := zeros("waiting", "running", "done")
	succeeded, took, failed := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, job := range jobs {
		status := job.Status
		states[string(status.State)]++
		if !status.State.Ended() {
			for _, step := range status.Steps {
				done, running := step.Map.Done+step.Reduce.Done, step.Map.Running+step.Copy.Running+step.Reduce.Running
				tasks["done"] += float64(done)
				tasks["running"] += float64(running)
				tasks["waiting"] += float64(step.Map.Total + step.Reduce.Total - done - running)
			}
			continue
		}
		if _, seen := failed[status.Name]; !seen {
			failed[status.Name] = oneIf(status.State == protocol.Failed)
		}
		if _, seen := succeeded[status.Name]; !seen && status.State == protocol.Succeeded {
			succeeded[status.Name], took[status.Name] = float64(job.Until().Unix()), status.Elapsed.Seconds()
		}
	}
	s.addByLabel(gauge, "sluice_jobs", "Jobs that are live or in the history.", "state", states)
	s.addByLabel(gauge, "sluice_tasks", "Maps and reduces of live jobs.", "state", tasks)
	s.addByLabel(gauge, "sluice_job_last_failed", "1 if the latest ended job of this name failed.", "name", failed)
	s.addByLabel(gauge, "sluice_job_last_success_timestamp_seconds", "When the latest successful job of this name ended.", "name", succeeded)
	s.addByLabel(gauge, "sluice_job_last_success_duration_seconds", "How long the latest successful job of this name took.", "name", took)
}

// addSharing adds who owns each live job, what each pool holds, and why steps wait.
func (s *scrape) addSharing(jobs []protocol.Job) {
	info := prometheus.NewDesc("sluice_job_info", "1 for each live job.", []string{"id", "name", "owner", "pool"}, nil)
	waits := prometheus.NewDesc("sluice_step_waiting", "1 for each step of a live job that waits.", []string{"id", "name", "owner", "pool", "step", "reason"}, nil)
	addOne := func(description *prometheus.Desc, labels ...string) {
		for i, label := range labels {
			labels[i] = strings.ToValidUTF8(label, "\ufffd")
		}
		*s = append(*s, prometheus.MustNewConstMetric(description, gauge, 1, labels...))
	}
	reasons := zeros(protocol.WaitReasons...)
	cpus, memory, gpus, preempted := map[string]float64{}, map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, job := range jobs {
		status := job.Status
		for _, step := range status.Steps {
			preempted[status.Pool] += float64(step.Preempted)
		}
		if status.State.Ended() {
			continue
		}
		addOne(info, status.ID, status.Name, status.Owner, status.Pool)
		cpus[status.Pool] += float64(status.Reserved.CPUs)
		memory[status.Pool] += float64(status.Reserved.Memory)
		gpus[status.Pool] += float64(status.Reserved.GPUs)
		for _, step := range status.Steps {
			if step.WaitReason != "" {
				reasons[string(step.WaitReason)]++
				addOne(waits, status.ID, status.Name, status.Owner, status.Pool, step.Name, string(step.WaitReason))
			}
		}
	}
	s.addByLabel(gauge, "sluice_waiting_steps", "Steps of live jobs that wait.", "reason", reasons)
	s.addByLabel(gauge, "sluice_pool_cpus", "Processors that a pool's tasks hold.", "pool", cpus)
	s.addByLabel(gauge, "sluice_pool_memory_bytes", "Memory that a pool's tasks have reserved.", "pool", memory)
	s.addByLabel(gauge, "sluice_pool_gpus", "GPUs that a pool's tasks hold.", "pool", gpus)
	s.addByLabel(gauge, "sluice_pool_preempted_attempts", "Attempts that gave way, of a pool's jobs that are live or in the history.", "pool", preempted)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
