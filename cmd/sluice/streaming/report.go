// Package streaming holds the parts of `sluice streaming` that imitate Hadoop's client: its log
// lines and counters, its advice on failure, and downloading the remote files that a job ships.
// Package hadoop compiles the command line.
package streaming

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/frontend/hadoop"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// Hadoop truncates longer names.
const (
	longestCounterName = 64
	longestGroupName   = 128
)

// progressInterval is how often Hadoop's client polls a job.
const progressInterval = time.Second

// A Reporter writes the log lines of Hadoop's client, which tools such as mrjob parse.
type Reporter struct {
	Out io.Writer

	jobID, progress string
	progressAt      time.Time
}

func (r *Reporter) log(level, source, message string) {
	// A log that cannot be written must not fail the job.
	_, _ = fmt.Fprintf(r.Out, "%s %s %s: %s\n", time.Now().Format("2006-01-02 15:04:05,000"), level, source, message)
}

func (r *Reporter) info(message string) { r.log("INFO", "mapreduce.Job", message) }

// Warn logs each warning.
func (r *Reporter) Warn(warnings []string) {
	for _, warning := range warnings {
		r.log("WARN", "sluice", terminal.Escape(warning))
	}
}

// Update logs the job's ID once, and its progress as that changes.
func (r *Reporter) Update(status protocol.Status) {
	if status.ID == "" { // The job was refused before it got an ID.
		return
	}
	if r.jobID == "" {
		r.jobID = protocol.HadoopJobID(status.ID)
		r.log("INFO", "sluice", "Sluice's own ID for the job is "+status.ID)
		r.info("Running job: " + r.jobID)
	}
	var step protocol.StepStatus
	if len(status.Steps) > 0 {
		step = status.Steps[0]
	}
	// Hadoop counts copying as the first third of a reduce.
	progress := fmt.Sprintf(" map %d%% reduce %d%%", int(100*step.Map.Progress), int(100*(step.Copy.Progress+2*step.Reduce.Progress)/3))
	if progress != r.progress && (status.State.Ended() || time.Since(r.progressAt) >= progressInterval) {
		r.progress, r.progressAt = progress, time.Now()
		r.info(progress)
	}
}

// Finish logs a job's outcome and counters. It logs nothing for a job that never started.
func (r *Reporter) Finish(job *hadoop.Job, status protocol.Status) {
	if status.ID == "" || status.Error != nil && (status.Error.Class == fault.Refused || status.Error.Class == fault.Locked) {
		return
	}
	r.Update(status)
	if status.State == protocol.Succeeded {
		r.info("Job " + r.jobID + " completed successfully")
	} else {
		r.info("Job " + r.jobID + " failed with state " + strings.ToUpper(string(status.State)))
	}
	r.info(formatCounters(counterGroups(status.Counters, job.Plan.Stages[0].Shuffle != nil)))
	if status.State == protocol.Succeeded {
		r.log("INFO", "streaming.StreamJob", "Output directory: "+terminal.Escape(job.Output))
	} else {
		r.log("ERROR", "streaming.StreamJob", "Job not successful!")
	}
}

type counterGroup struct {
	name     string
	counters []namedCount
}

type namedCount struct {
	name  string
	value int64
}

func counterGroups(all counter.Set, reduces bool) []counterGroup {
	tasks := []namedCount{{"Launched map tasks", all[counter.MapTasks]}}
	framework := []namedCount{
		{"Map input records", all[counter.InputLines]},
		{"Map output records", all[counter.MapOutputLines]},
	}
	if reduces {
		tasks = append(tasks, namedCount{"Launched reduce tasks", all[counter.ReduceTasks]})
		framework = append(framework, []namedCount{
			{"Combine input records", all[counter.CombineInputLines]},
			{"Combine output records", all[counter.CombineOutputLines]},
			{"Reduce input groups", all[counter.ReduceInputKeys]},
			{"Reduce shuffle bytes", all[counter.ShuffleBytes]},
			{"Reduce input records", all[counter.ReduceInputLines]},
			{"Reduce output records", all[counter.OutputLines]},
		}...)
	}
	return slices.Concat(
		[]counterGroup{{"Job Counters ", tasks}, {"Map-Reduce Framework", framework}},
		userGroups(all),
		[]counterGroup{
			{"File Input Format Counters ", []namedCount{{"Bytes Read", all[counter.InputBytes]}}},
			{"File Output Format Counters ", []namedCount{{"Bytes Written", all[counter.OutputBytes]}}},
		})
}

// userGroups returns the commands' counters, sorted by name. Counters whose truncated names are equal are added
// up.
func userGroups(all counter.Set) []counterGroup {
	byGroup := map[string]counter.Set{}
	for key, value := range all {
		if group, name, ok := counter.SplitUserKey(key); ok {
			group = shortened(group, longestGroupName)
			if byGroup[group] == nil {
				byGroup[group] = counter.Set{}
			}
			byGroup[group][shortened(name, longestCounterName)] += value
		}
	}
	var groups []counterGroup
	for _, name := range slices.Sorted(maps.Keys(byGroup)) {
		group := counterGroup{name: name}
		for _, key := range slices.Sorted(maps.Keys(byGroup[name])) {
			group.counters = append(group.counters, namedCount{key, byGroup[name][key]})
		}
		groups = append(groups, group)
	}
	return groups
}

// shortened truncates a name that is over the limit to limit-1 characters, as Hadoop does.
func shortened(name string, limit int) string {
	if utf8.RuneCountInString(name) > limit {
		return fmt.Sprintf("%.*s", limit-1, name)
	}
	return name
}

func formatCounters(groups []counterGroup) string {
	var lines strings.Builder
	total := 0
	for _, group := range groups {
		fmt.Fprintf(&lines, "\n\t%s", terminal.Escape(group.name))
		for _, count := range group.counters {
			fmt.Fprintf(&lines, "\n\t\t%s=%d", terminal.Escape(count.name), count.value)
		}
		total += len(group.counters)
	}
	return fmt.Sprintf("Counters: %d%s", total, lines.String())
}

// jobFileAdvice matches advice to set a job file key, which makes no sense for a command line.
var jobFileAdvice = regexp.MustCompile(`(, or |^|; )set (allow_missing|if_exists|skip_bad_lines)\b[^;]*`)

// Reword adapts a failure's advice, which is written for job files, to a Streaming command line.
func Reword(failure *fault.Error) *fault.Error {
	reworded := *failure
	reworded.Next = jobFileAdvice.ReplaceAllString(failure.Next, "")
	if strings.HasSuffix(failure.Message, "does not read subfolders") {
		reworded.Next = "add -D " + hadoop.RecursiveProperty + "=true"
	}
	return &reworded
}
