package storage

import (
	"errors"
	"fmt"
	"io/fs"
)

// ErrChanged means that a file is no longer the version that its Pin identifies. Its text is phrased to end the
// message that Changed builds.
var ErrChanged = errors.New("after the job was planned")

// Changed returns an ErrChanged that says what happened to a file, such as "truncated".
func Changed(location, how string) error {
	return fmt.Errorf("%s was %s %w", location, how, ErrChanged)
}

// ChangedIfMissing turns fs.ErrNotExist for a pinned file into ErrChanged, and returns any other error as it is.
func ChangedIfMissing(location string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Changed(location, "moved or removed")
	}
	return err
}

// ErrNotShared is returned together with ErrChanged when a local path is missing, since it may exist on another
// machine.
var ErrNotShared = errors.New("is on a disk that this machine does not share")

// NotSharedAdvice tells the user what to do about a local path that some executor cannot see.
const NotSharedAdvice = "a plain path must be the same folder on every executor: mount it on all of them, " +
	"or use s3://, hdfs:// or node://NAME/path with --share"

// CrossRootError is the error for a rename or exchange between two buckets, HDFS name services or node:// hosts.
func CrossRootError(op, from, to string) error {
	return fmt.Errorf("%s %s to %s: they are not on the same storage", op, from, to)
}

// WithMessage returns an error that prints as message and matches kind, which may be nil, in errors.Is.
func WithMessage(kind error, message string) error { return &messageError{kind, message} }

type messageError struct {
	kind    error
	message string
}

func (e *messageError) Error() string { return e.message }

func (e *messageError) Unwrap() error { return e.kind }

// CheckSize fails if a stored file's size differs from the number of bytes that were written to it.
func CheckSize(stored, written int64) error {
	if stored != written {
		return fmt.Errorf("it has %d bytes, but %d were written", stored, written)
	}
	return nil
}
