package streaming

import (
	"regexp"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/frontend/hadoop"
)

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
