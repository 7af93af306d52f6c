package link

import (
	"errors"
	"io/fs"
	"syscall"

	"sluice/internal/fault"
	"sluice/internal/storage"
)

// keptErrors keep their identity across a link. ENOSPC is left out on purpose: the caller would conclude that its own
// disk is full.
var keptErrors = []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, storage.ErrChanged, errors.ErrUnsupported, syscall.ENAMETOOLONG}

// A failure is an error as it crosses a link.
type failure struct {
	Message string
	// Fault is set if the error had a class or advice.
	Fault *fault.Error
	// Matches has bit i set if the error matched keptErrors[i].
	Matches uint
}

func describe(err error) *failure {
	described := &failure{Message: err.Error()}
	described.Fault, _ = errors.AsType[*fault.Error](err)
	for i, kept := range keptErrors {
		if errors.Is(err, kept) {
			described.Matches |= 1 << i
		}
	}
	return described
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Unwrap() (causes []error) {
	if f.Fault != nil {
		causes = append(causes, f.Fault)
	}
	for i, kept := range keptErrors {
		if f.Matches&(1<<i) != 0 {
			causes = append(causes, kept)
		}
	}
	return causes
}
