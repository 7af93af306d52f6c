package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// A folder's access is who may use it: its owner, group, mode and ACL.

// An AccessUse says what the folder that takes another's access is for.
type AccessUse int

// The uses.
const (
	// AsResult gives the very same access.
	AsResult AccessUse = iota
	// AsStaging lets nobody else in either. But the folder keeps its owner, who may do anything in
	// it, and those who may enter keep any right to write that they have: executors may be other users.
	AsStaging
)

// CopyAccess gives the folder to the access of the folder from, which is on the same store. Only a
// superuser can hand on the owner, so for others that stays. A store without such notions does nothing.
func CopyAccess(ctx context.Context, from, to string, use AccessUse) error {
	s, err := For(from)
	if copier, ok := s.(accessCopier); ok {
		return copier.copyAccess(ctx, from, to, use)
	}
	return err
}

type accessCopier interface {
	copyAccess(ctx context.Context, from, to string, use AccessUse) error
}

// mode gives the mode for a folder that has the mode current, and takes the access of one with model.
func (use AccessUse) mode(model, current uint32) uint32 {
	if use == AsResult {
		return model
	}
	const groupAndOthersWrite, groupAndOthersEnter = 0o022, 0o011
	return model | 0o700 | current&groupAndOthersWrite&((model&groupAndOthersEnter)<<1)
}

// judgeGroupError lets a folder go without its group where that changes nobody's rights.
func judgeGroupError(err error, group any, mode uint32, hasACL bool) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if mode>>3&0o7 == mode&0o7 && !hasACL {
		return nil
	}
	return fmt.Errorf("its group %v cannot be kept, and another would change who may read it; join that group, or chgrp the folder: %w", group, fs.ErrPermission)
}

func (nodeStore) copyAccess(ctx context.Context, from, to string, use AccessUse) error {
	operation := "copyaccess"
	if use == AsStaging {
		operation = "copyaccess-staging"
	}
	return move(ctx, operation, from, to)
}

// copyAccess serves nodeStore's.
func (s *Share) copyAccess(from spot, destination string, asStaging bool) error {
	to, err := s.entry(destination)
	if err != nil {
		return err
	}
	use := AsResult
	if asStaging {
		use = AsStaging
	}
	return copyLocalAccess(from.root.OpenFile, from.name, to.root.OpenFile, to.name, use)
}
