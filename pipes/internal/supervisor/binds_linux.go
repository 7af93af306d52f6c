package supervisor

import (
	"errors"
	"syscall"
)

// A fileID tells one file from another.
type fileID struct{ device, inode uint64 }

func identify(path string) (fileID, error) {
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	return fileID{stat.Dev, stat.Ino}, err
}

// binds are the files that the supervisor has mounted in its own namespace, by where it did.
type binds map[string]fileID

// add mounts each source of a request at its target, and /dev/null at each hidden file. A mount
// lasts for later commands, unless the host replaces its target, as an upgrade or an editor does.
func (b binds) add(request Request) error {
	pairs := request.Binds
	for _, path := range request.Hidden {
		pairs = append(pairs, "/dev/null", path)
	}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		source, target := pairs[0], pairs[1]
		present, err := identify(target)
		if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EACCES) || err == nil && present == b[target] {
			continue
		}
		if err := syscall.Mount(source, target, "", syscall.MS_BIND, ""); err != nil {
			return err
		}
		if b[target], err = identify(target); err != nil {
			return err
		}
	}
	return nil
}
