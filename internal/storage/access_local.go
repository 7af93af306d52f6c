package storage

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// aclAttributes hold a folder's POSIX ACL, the one that it hands on to new files, and an NFSv4 ACL.
var aclAttributes = [...]string{"system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"}

type localAccess struct {
	owner, group int
	mode         uint32
	acls         [len(aclAttributes)][]byte
}

func (Local) copyAccess(_ context.Context, from, to string, use AccessUse) error {
	return copyLocalAccess(os.OpenFile, from, os.OpenFile, to, use)
}

type openFunc func(name string, flags int, mode fs.FileMode) (*os.File, error)

// copyLocalAccess changes only what differs, since some file systems refuse every such change.
func copyLocalAccess(openFrom openFunc, from string, openTo openFunc, to string, use AccessUse) error {
	source, err := openFrom(from, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	folder, err := openTo(to, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	model, err := readAccess(int(source.Fd()))
	if err != nil {
		return &fs.PathError{Op: "read the permissions of", Path: from, Err: err}
	}
	return setAccess(int(folder.Fd()), model, use)
}

func readAccess(fd int) (localAccess, error) {
	var status unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(fd, &status) }); err != nil {
		return localAccess{}, err
	}
	access := localAccess{owner: int(status.Uid), group: int(status.Gid), mode: uint32(status.Mode) & 0o7777} //nolint:unconvert // It is narrower on macOS.
	const largestAttribute = 64 << 10
	value := make([]byte, largestAttribute)
	for i, name := range aclAttributes {
		n, err := unix.Fgetxattr(fd, name, value)
		if err == nil {
			access.acls[i] = bytes.Clone(value[:n])
		} else if !errors.Is(err, errNoAttribute) && !errors.Is(err, errors.ErrUnsupported) {
			return access, err
		}
	}
	return access, nil
}

func setAccess(fd int, model localAccess, use AccessUse) error {
	current, err := readAccess(fd)
	if err != nil {
		return err
	}
	if model.group != current.group {
		if err := judgeGroupError(unix.Fchown(fd, -1, model.group), model.group, model.mode, model.acls[0] != nil); err != nil {
			return err
		}
	}
	mode := use.mode(model.mode, current.mode)
	changed := mode != current.mode
	for i, name := range aclAttributes {
		switch acl := model.acls[i]; {
		case bytes.Equal(acl, current.acls[i]):
			continue
		case acl == nil: // It came from the parent folder.
			err = unix.Fremovexattr(fd, name)
		default:
			err = unix.Fsetxattr(fd, name, acl, 0)
		}
		if err != nil {
			return os.NewSyscallError("set the ACL", err)
		}
		changed = true // An ACL sets the mode too.
	}
	if changed {
		if err := unix.Fchmod(fd, mode); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	if use == AsResult && model.owner != current.owner {
		if err := unix.Fchown(fd, model.owner, -1); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EINVAL) {
			return os.NewSyscallError("chown", err)
		}
	}
	return nil
}
