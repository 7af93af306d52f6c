package parquet

import (
	"errors"
	"fmt"
)

// An Error says that a file's contents cannot be read, so that retrying will not help.
type Error struct {
	// Problem is phrased to follow the file's name. Remedy tells the user what to do.
	Problem, Remedy string
}

func (e *Error) Error() string { return e.Problem }

func beyondLimit(problem string, args ...any) *Error {
	return &Error{Problem: fmt.Sprintf(problem, args...), Remedy: "write the file again within that limit"}
}

func unsupported(problem string, args ...any) *Error {
	return &Error{Problem: fmt.Sprintf(problem, args...), Remedy: "name the other columns in columns, or write the file again without it"}
}

const damageRemedy = "replace the file with an intact copy, or leave it out with exclude"

// inRowGroup adds the row group to an error. Row groups are counted from 0, as in other Parquet tools. An error that
// is not already an Error is reported as corruption.
func inRowGroup(index int, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Problem: fmt.Sprintf("%s, in row group %d", known.Problem, index), Remedy: known.Remedy}
	}
	return &Error{Problem: fmt.Sprintf("is damaged in row group %d: %v", index, err), Remedy: damageRemedy}
}

var errTruncated = errors.New("a page ends too soon")
