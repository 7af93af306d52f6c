package protocol

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// ReplayAdvice returns the command line that replays a task, followed by any other advice.
func ReplayAdvice(jobID string, job *plan.Job, stage int, task, advice string) string {
	const idPrefix = 8
	command := fmt.Sprintf("sluice replay %.*s %s", idPrefix, jobID, task)
	if job.HasSteps() {
		step := cmp.Or(job.Stages[stage].Samples, job.Stages[stage].Name)
		if strings.Contains(step, " ") { // No other character of a step's name is special to a shell.
			step = "'" + step + "'"
		}
		command += " --step " + step
	}
	if advice == "" {
		return command
	}
	return command + ", or " + advice
}

// TooManyBadLines returns the error for a source that exceeds skip_bad_lines.
func TooManyBadLines(limit int) *fault.Error {
	return fault.New(fault.Final, "there are more bad lines than the %d that skip_bad_lines allows", limit).
		WithNext("raise skip_bad_lines")
}

const stoppedAtMax = " stopped at its max of "

// LoopLimitWarning says that a loop, such as "the loop of step rank", ran its last round before it reached its goal.
func LoopLimitWarning(loop string, repeat *plan.Repeat, value float64) string {
	shown := strconv.FormatFloat(value, 'g', 6, 64)
	if value == math.Trunc(value) && math.Abs(value) <= math.MaxInt64 {
		shown = strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%s%s%d rounds with %s still %s", loop, stoppedAtMax, repeat.Max, repeat.Goal().Name, shown)
}

// IsLoopLimitWarning reports whether one of a job's warnings came from LoopLimitWarning.
func IsLoopLimitWarning(warning string) bool { return strings.Contains(warning, stoppedAtMax) }
