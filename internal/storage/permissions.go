package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// A PermissionCopier is a store whose files and folders have an owner, a group, a mode and perhaps an ACL.
type PermissionCopier interface {
	// CopyPermissions copies one folder's permissions to another folder. Only a superuser can copy the owner; for
	// anyone else the owner stays as it is.
	CopyPermissions(ctx context.Context, from, to string, purpose Purpose) error
}

// A Purpose says how exactly CopyPermissions copies.
type Purpose int

const (
	// ForResult copies the permissions exactly.
	ForResult Purpose = iota
	// ForStaging lets the same users enter the staging folder as may enter the source folder. The staging folder keeps
	// its owner, with full rights. Users who may enter also keep any write permission that they have, because
	// executors may run as other users.
	ForStaging
)

// Mode returns the mode that a file or folder should get, given the mode of the source and its own current mode.
func (p Purpose) Mode(source, current uint32, sourceIsFile bool) uint32 {
	if p == ForResult {
		return source
	}
	if sourceIsFile {
		source |= source & 0o044 >> 2 // Whoever may read the file may enter the folder.
	}
	const groupAndOthersWrite, groupAndOthersEnter = 0o022, 0o011
	return source | 0o700 | current&groupAndOthersWrite&((source&groupAndOthersEnter)<<1)
}

// CheckChgrp interprets the error from changing a folder's group. It ignores a denied change if the group
// has the same rights as everyone else, and explains it otherwise.
func CheckChgrp(err error, group any, mode uint32, hasACL bool) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if mode>>3&0o7 == mode&0o7 && !hasACL {
		return nil
	}
	return fmt.Errorf("its group %v cannot be kept, and another would change who may read it; join that group, or chgrp the folder: %w", group, fs.ErrPermission)
}
