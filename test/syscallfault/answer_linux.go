package syscallfault

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An operation is a system call whose first argument is a descriptor. If named is set, its second
// argument is a path relative to that descriptor.
type operation struct {
	name  string
	named bool
}

var operations = map[int32]operation{
	unix.SYS_OPENAT:     {"open", true},
	unix.SYS_MKDIRAT:    {"mkdir", true},
	unix.SYS_UNLINKAT:   {"unlink", true},
	unix.SYS_RENAMEAT:   {"rename", true},
	unix.SYS_RENAMEAT2:  {"rename", true},
	unix.SYS_LINKAT:     {"link", true},
	unix.SYS_NEWFSTATAT: {"stat", true},
	unix.SYS_STATX:      {"stat", true},
	unix.SYS_FSTAT:      {"stat", false},
	unix.SYS_GETDENTS64: {"list", false},
	unix.SYS_READ:       {"read", false},
	unix.SYS_PREAD64:    {"read", false},
	unix.SYS_WRITE:      {"write", false},
	unix.SYS_PWRITE64:   {"write", false},
	unix.SYS_FSYNC:      {"sync", false},
	unix.SYS_FDATASYNC:  {"sync", false},
	unix.SYS_CLOSE:      {"close", false},
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id            uint64
	thread, _     uint32
	number, _     int32
	_, descriptor uint64
	path          uint64
	_             [4]uint64
}

type response struct {
	id    uint64
	_     int64
	error int32
	flags uint32
}

func answer(listener, pid int, decide func(Call) syscall.Errno, stop <-chan struct{}) error {
	const pollMillis = 5
	for {
		select {
		case <-stop:
			return nil
		default:
		}
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, _ = unix.Poll(ready, pollMillis); ready[0].Revents&unix.POLLIN == 0 {
			continue
		}
		// A call that was interrupted, or whose process has died, is withdrawn.
		err := answerOne(listener, pid, decide)
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func answerOne(listener, pid int, decide func(Call) syscall.Errno) error {
	var asked notification
	if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&asked)); err != nil {
		return err
	}
	reply := response{id: asked.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if call, own := describe(pid, asked); own {
		if errno := decide(call); errno != 0 {
			reply.error, reply.flags = -int32(errno), 0
		}
	}
	for {
		if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func ioctl(descriptor int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(descriptor), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// describe reports false for a call of another process, or on something that is not a file.
func describe(pid int, asked notification) (Call, bool) {
	link := fmt.Sprintf("/proc/%d/task/%d/fd/%d", pid, asked.thread, int32(asked.descriptor))
	if int32(asked.descriptor) == unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/task/%d/cwd", pid, asked.thread)
	}
	path, err := os.Readlink(link)
	if err != nil || !filepath.IsAbs(path) {
		return Call{}, false
	}
	op := operations[asked.number]
	if !op.named {
		info, err := os.Lstat(link)
		return Call{Name: op.name, Path: path, Writable: err == nil && info.Mode()&0o200 != 0}, true
	}
	name := readString(pid, uintptr(asked.path))
	if !filepath.IsAbs(name) {
		name = filepath.Join(path, name)
	}
	return Call{Name: op.name, Path: name}, true
}

func readString(pid int, address uintptr) string {
	buf := make([]byte, unix.PathMax)
	local := unix.Iovec{Base: &buf[0]}
	local.SetLen(len(buf))
	// The read stops short at the end of a mapping, by when the string has ended too.
	_, _ = unix.ProcessVMReadv(pid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: address, Len: len(buf)}}, 0)
	name, _, _ := bytes.Cut(buf, []byte{0})
	return string(name)
}
