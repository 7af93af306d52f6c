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

// enterReadOnlyView gives the thread namespaces of its own, in which every mount is read-only but
// for the folders that it returns.
func enterReadOnlyView(request Request) (writable []string, err error) {
	namespaces := syscall.CLONE_NEWNS | syscall.CLONE_NEWIPC
	if request.Offline {
		namespaces |= syscall.CLONE_NEWNET
	}
	if err := syscall.Unshare(namespaces); err != nil {
		return nil, err
	}
	// Were the mounts not private, one that the host made later would arrive writable.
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

// canCover reports whether a mount on path would leave the working folder in sight.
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
	return failure(errno)
}
