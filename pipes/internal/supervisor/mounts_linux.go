package supervisor

import (
	"errors"
	"syscall"
	"unsafe"
)

// From linux/mount.h and linux/fcntl.h.
const (
	sysMountSetattr = 442
	mountReadOnly   = 0x1
	mountNoDevices  = 0x4
	atRecursive     = 0x8000
)

// sharedMemory is where semaphores live, such as those of Python's multiprocessing.
const sharedMemory = "/dev/shm"

type mountAttributes struct{ set, clear, propagation, _ uint64 }

func hasMountAttributes() bool {
	_, _, errno := syscall.RawSyscall6(sysMountSetattr, 0, 0, 0, 0, 0, 0)
	return errno == syscall.EINVAL
}

// enterReadOnlyView moves the thread into new namespaces in which everything is read-only except the returned folders.
func enterReadOnlyView(request Request) (writable []string, err error) {
	namespaces := syscall.CLONE_NEWNS | syscall.CLONE_NEWIPC
	if request.Offline {
		namespaces |= syscall.CLONE_NEWNET
	}
	if err := syscall.Unshare(namespaces); err != nil {
		return nil, err
	}
	// Make the mounts private, or one that the host adds later would appear writable.
	sealed := mountAttributes{set: mountReadOnly | mountNoDevices, propagation: syscall.MS_PRIVATE}
	if err := changeMount("/", atRecursive, sealed); err != nil {
		return nil, err
	}
	for _, folder := range request.Writable {
		if err := exempt(folder, mountReadOnly); err != nil {
			return nil, err
		}
	}
	for _, device := range harmlessDevices {
		if err := exempt(device, mountNoDevices); err != nil && !errors.Is(err, syscall.ENOENT) {
			return nil, err
		}
	}
	if !canCover(sharedMemory, request.Dir) {
		return request.Writable, nil
	}
	err = syscall.Mount("tmpfs", sharedMemory, "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, "")
	return append([]string{sharedMemory}, request.Writable...), err
}

// exempt makes path a mount of its own, without the given restriction.
func exempt(path string, restriction uint64) error {
	if err := syscall.Mount(path, path, "", syscall.MS_BIND, ""); err != nil {
		return err
	}
	return changeMount(path, 0, mountAttributes{clear: restriction})
}

// canCover reports whether path can be mounted over without hiding the working folder.
func canCover(path, workingFolder string) bool {
	var covered, working syscall.Stat_t
	return syscall.Stat(path, &covered) == nil && syscall.Stat(workingFolder, &working) == nil && covered.Dev != working.Dev
}

func changeMount(path string, flags uintptr, attributes mountAttributes) error {
	name, err := syscall.BytePtrFromString(path)
	if err != nil {
		return err
	}
	// The path is absolute, so the descriptor is not looked at.
	_, _, errno := syscall.Syscall6(sysMountSetattr, 0, uintptr(unsafe.Pointer(name)), flags,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	return asError(errno)
}

type fileID struct{ device, inode uint64 }

func identify(path string) (fileID, error) {
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	return fileID{stat.Dev, stat.Ino}, err
}

// bindMounts maps each target that the supervisor has mounted in its namespace to the file mounted there.
type bindMounts map[string]fileID

// add applies a request's bind mounts, and mounts /dev/null over its hidden files. A mount stays for later commands,
// and is made again if the host has replaced its target, as upgrades and editors do.
func (b bindMounts) add(request Request) error {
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
