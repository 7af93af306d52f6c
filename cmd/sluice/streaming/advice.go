package streaming

import (
	"regexp"
	"strings"

	"sluice/internal/fault"
	"sluice/internal/frontend/hadoop"
)

// jobFileAdvice matches a clause that offers a key of job files, which a command line does not have.
var jobFileAdvice = regexp.MustCompile(`(, or |^|; )set (allow_missing|if_exists|skip_bad_lines)\b[^;]*`)

// Reword fits a failure's advice, which is meant for a job file, to a command line.
func Reword(failure *fault.Error) *fault.Error {
	reworded := *failure
	reworded.Next = jobFileAdvice.ReplaceAllString(failure.Next, "")
	if strings.HasSuffix(failure.Message, "does not read subfolders") {
		reworded.Next = "add -D " + hadoop.RecursiveProperty + "=true"
	}
	return &reworded
}
