package protocol

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
)

// A Job describes a live or ended job, without its attempts. The history stores it.
type Job struct {
	Status    FullStatus `json:"status"`
	Submitted time.Time  `json:"submitted"`
	// Plan and Bundle name blobs.
	Plan   string `json:"plan,omitempty"`
	Bundle string `json:"bundle,omitempty"`
	// Watch is set if the job is one run of --watch or of on_input. It is the plan's WatchName.
	Watch string `json:"watch,omitempty"`
	// Samples has one example assignment for each stage and kind of task, from the first round and from the latest.
	// That is enough to replay any task, since the other tasks' assignments differ only in their AttemptID.
	Samples []Assignment `json:"samples,omitempty"`
}

// Until returns when the job ended or, for a live job, when its status was taken.
func (j Job) Until() time.Time { return j.Submitted.Add(j.Status.Elapsed) }

// Blobs returns the names of the blobs that the job refers to.
func (j Job) Blobs() []string {
	names := []string{j.Plan, j.Bundle}
	for _, sample := range j.Samples {
		names = slices.AppendSeq(append(names, sample.Layout, sample.Feedback), maps.Values(sample.Results))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// A ListedJob is a Job whose JSON is the object that users see: the status, with its times.
type ListedJob Job

// ListJobs converts jobs for users. The result is never nil, so that its JSON is always an array.
func ListJobs(jobs []Job) []ListedJob {
	listed := make([]ListedJob, len(jobs))
	for i, job := range jobs {
		listed[i] = ListedJob(job)
	}
	return listed
}

// MarshalJSON implements json.Marshaler.
func (j ListedJob) MarshalJSON() ([]byte, error) {
	status, err := Status(j.Status).MarshalJSON()
	if err != nil {
		return nil, err
	}
	status = status[:len(status)-1]
	if Job(j).IsScheduled() {
		status = fmt.Appendf(status, `,"scheduled":%q`, j.Status.RunTime.Format(time.RFC3339))
	}
	return fmt.Appendf(status, `,"submitted":%q,"seconds":%.3f}`,
		j.Submitted.UTC().Format(time.RFC3339), j.Status.Elapsed.Seconds()), nil
}

var logNamePattern = regexp.MustCompile(`^(\d+)\.(?:round-(\d+)\.)?([a-z]+)-(\d+)\.(\d+)\.log$`)

// ParseLogName is the inverse of Attempt.LogName.
func ParseLogName(name string) (attempt Attempt, ok bool) {
	parts := logNamePattern.FindStringSubmatch(name)
	if parts == nil {
		return Attempt{}, false
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // If the number overflows, the name does not match LogName below.
		return n
	}
	attempt = Attempt{Stage: number(parts[1]), Round: max(number(parts[2]), 1), Kind: TaskKind(parts[3]), Index: number(parts[4]), Number: number(parts[5])}
	return attempt, attempt.LogName() == name
}

// HadoopJobID converts a job's ID to the form that commands see in mapreduce_job_id, where tools
// written for Hadoop expect digits.
func HadoopJobID(jobID string) string {
	return fmt.Sprintf("job_%013d_0001", xxh3.HashString(jobID)%1e13)
}
