package storage

import (
	"context"
	"errors"
	"io/fs"
)

// ErrReadOnly is the error of every change to a ReadOnly store.
var ErrReadOnly = errors.New("this kind of storage can only be read")

// ReadOnly supplies the methods that change files, for embedding in a Store that cannot do so.
type ReadOnly struct{}

func readOnly(op, location string) error {
	return &fs.PathError{Op: op, Path: location, Err: ErrReadOnly}
}

func (ReadOnly) Create(_ context.Context, at string) (Writer, error) {
	return nil, readOnly("create", at)
}
func (ReadOnly) Mkdir(_ context.Context, at string) error        { return readOnly("mkdir", at) }
func (ReadOnly) Rename(_ context.Context, from, _ string) error  { return readOnly("rename", from) }
func (ReadOnly) Exchange(_ context.Context, a, _ string) error   { return readOnly("exchange", a) }
func (ReadOnly) Sync(_ context.Context, at string) error         { return readOnly("sync", at) }
func (ReadOnly) Remove(_ context.Context, at string) error       { return readOnly("remove", at) }
func (ReadOnly) RemoveAll(_ context.Context, at string) error    { return readOnly("remove", at) }
func (ReadOnly) Lock(_ context.Context, at string) (Lock, error) { return nil, readOnly("lock", at) }
