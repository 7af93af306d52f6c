package local

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"

	"sluice/internal/storage"

	"golang.org/x/sys/unix"
)

// aclAttributes are the extended attributes that hold a POSIX ACL, a default POSIX ACL and an NFSv4 ACL.
var aclAttributes = [...]string{"system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"}

type permissions struct {
	owner, group int
	mode         uint32
	isFile       bool
	acls         [len(aclAttributes)][]byte
}

func (Store) CopyPermissions(_ context.Context, from, to string, purpose storage.Purpose) error {
	return copyPermissions(os.OpenFile, from, os.OpenFile, to, purpose)
}

type openFunc func(name string, flags int, mode fs.FileMode) (*os.File, error)

// copyPermissions changes only what differs, because some file systems refuse any such change.
func copyPermissions(openFrom openFunc, from string, openTo openFunc, to string, purpose storage.Purpose) error {
	source, err := openFrom(from, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := openTo(to, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = target.Close() }()
	wanted, err := readPermissions(int(source.Fd()))
	if err != nil {
		return &fs.PathError{Op: "read the permissions of", Path: from, Err: err}
	}
	return setPermissions(int(target.Fd()), wanted, purpose)
}

func readPermissions(fd int) (permissions, error) {
	var status unix.Stat_t
	if err := retryEINTR(func() error { return unix.Fstat(fd, &status) }); err != nil {
		return permissions{}, err
	}
	found := permissions{owner: int(status.Uid), group: int(status.Gid), mode: uint32(status.Mode) & 0o7777} //nolint:unconvert // Mode has 16 bits on macOS.
	found.isFile = status.Mode&unix.S_IFMT == unix.S_IFREG
	const largestAttribute = 64 << 10
	value := make([]byte, largestAttribute)
	for i, name := range aclAttributes {
		n, err := unix.Fgetxattr(fd, name, value)
		if err == nil {
			found.acls[i] = bytes.Clone(value[:n])
		} else if !errors.Is(err, errNoAttribute) && !errors.Is(err, errors.ErrUnsupported) {
			return found, err
		}
	}
	return found, nil
}

func setPermissions(fd int, wanted permissions, purpose storage.Purpose) error {
	current, err := readPermissions(fd)
	if err != nil {
		return err
	}
	if wanted.group != current.group {
		if err := storage.CheckChgrp(unix.Fchown(fd, -1, wanted.group), wanted.group, wanted.mode, wanted.acls[0] != nil); err != nil {
			return err
		}
	}
	mode := purpose.Mode(wanted.mode, current.mode, wanted.isFile)
	changed := mode != current.mode
	for i, name := range aclAttributes {
		switch acl := wanted.acls[i]; {
		case bytes.Equal(acl, current.acls[i]):
			continue
		case acl == nil: // The folder inherited this ACL from its parent.
			err = unix.Fremovexattr(fd, name)
		default:
			err = unix.Fsetxattr(fd, name, acl, 0)
		}
		if err != nil {
			return os.NewSyscallError("set the ACL", err)
		}
		changed = true // Setting an ACL also changes the mode.
	}
	if changed {
		if err := unix.Fchmod(fd, mode); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	if purpose == storage.ForResult && wanted.owner != current.owner {
		if err := unix.Fchown(fd, wanted.owner, -1); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EINVAL) {
			return os.NewSyscallError("chown", err)
		}
	}
	return nil
}
