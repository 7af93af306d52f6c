package supervisor

import (
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

// A callKind says how to interpret the arguments of an observed system call.
type callKind int

const (
	opens    callKind = iota // The argument after the path holds the open flags.
	opensHow                 // The argument after the path points to the open flags.
	usesPath                 // The call's use field says how it uses the path.
	listsFolder
	connects
	sendsTo
	setsHandler
)

// A call is a system call that is observed.
type call struct {
	// amd64 and arm64 are the call's numbers. arm64 is zero for old calls that it lacks.
	amd64, arm64 uint32
	kind         callKind
	use          Use
	// at is set if the first argument is a directory descriptor, and the second a path relative to it.
	at bool
	// emptyPathFlags is the index of the argument that may hold AT_EMPTY_PATH, which makes the call an fstat, or 0.
	emptyPathFlags uint32
}

var calls = [...]call{
	{amd64: 257, arm64: 56, kind: opens, at: true},                                       // openat
	{amd64: 262, arm64: 79, kind: usesPath, use: LookedUp, at: true, emptyPathFlags: 3},  // newfstatat
	{amd64: 332, arm64: 291, kind: usesPath, use: LookedUp, at: true, emptyPathFlags: 2}, // statx
	{amd64: 2, kind: opens},                                           // open
	{amd64: 437, arm64: 437, kind: opensHow, at: true},                // openat2
	{amd64: 4, kind: usesPath, use: LookedUp},                         // stat
	{amd64: 6, kind: usesPath, use: LookedUp},                         // lstat
	{amd64: 21, kind: usesPath, use: LookedUp},                        // access
	{amd64: 269, arm64: 48, kind: usesPath, use: LookedUp, at: true},  // faccessat
	{amd64: 439, arm64: 439, kind: usesPath, use: LookedUp, at: true}, // faccessat2
	{amd64: 80, arm64: 49, kind: usesPath, use: LookedUp},             // chdir
	{amd64: 89, kind: usesPath, use: LinkRead},                        // readlink
	{amd64: 267, arm64: 78, kind: usesPath, use: LinkRead, at: true},  // readlinkat
	{amd64: 59, arm64: 221, kind: usesPath, use: Executed},            // execve
	{amd64: 322, arm64: 281, kind: usesPath, use: Executed, at: true}, // execveat
	{amd64: 85, kind: usesPath, use: Written | Replaced},              // creat
	{amd64: 83, kind: usesPath, use: Replaced},                        // mkdir
	{amd64: 258, arm64: 34, kind: usesPath, use: Replaced, at: true},  // mkdirat
	// A file that is linked or moved may then be read under another name.
	{amd64: 86, kind: usesPath, use: Read},                        // link
	{amd64: 265, arm64: 37, kind: usesPath, use: Read, at: true},  // linkat
	{amd64: 82, kind: usesPath, use: Read},                        // rename
	{amd64: 264, arm64: 38, kind: usesPath, use: Read, at: true},  // renameat
	{amd64: 316, arm64: 276, kind: usesPath, use: Read, at: true}, // renameat2
	{amd64: 78, kind: listsFolder},                                // getdents
	{amd64: 217, arm64: 61, kind: listsFolder},                    // getdents64
	{amd64: 42, arm64: 203, kind: connects},                       // connect
	{amd64: 44, arm64: 206, kind: sendsTo},                        // sendto
	{amd64: 13, arm64: 134, kind: setsHandler},                    // rt_sigaction
}

// byArchitecture returns the value for this architecture, or zero on any other.
func byArchitecture(amd64, arm64 uint32) uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return amd64
	case "arm64":
		return arm64
	}
	return 0
}

func (c call) number() uint32 { return byArchitecture(c.amd64, c.arm64) }

// nativeArchitecture returns this architecture's AUDIT_ARCH value.
func nativeArchitecture() uint32 { return byArchitecture(0xc000003e, 0xc00000b7) }

// observingFilter returns the BPF program that suspends each observed call and notifies the supervisor.
func observingFilter() []syscall.SockFilter {
	const (
		atEmptyPath = 0x1000
		// The system calls of a 32-bit program are not decoded. Only its exit_group call is reported, so that the
		// Observation can be marked as not Complete.
		exitOn386, exitOnARM = 252, 248
	)
	allow, notify := syscall.SockFilter{Code: bpfReturn, K: seccompAllow}, syscall.SockFilter{Code: bpfReturn, K: seccompNotify}
	argument := func(n uint32) syscall.SockFilter { return syscall.SockFilter{Code: load, K: callFirstArgument + 8*n} }
	filter := []syscall.SockFilter{
		{Code: load, K: callArchitecture},
		{Code: ifEqual, K: nativeArchitecture(), Jt: 4},
		{Code: load, K: callNumber},
		{Code: ifEqual, K: byArchitecture(exitOn386, exitOnARM), Jf: 1}, notify, allow,
		{Code: load, K: callNumber},
		// io_uring could open files unobserved. Programs fall back to ordinary calls if it is unavailable.
		{Code: ifEqual, K: sysIOUringSetup, Jf: 1}, {Code: bpfReturn, K: seccompFail | uint32(syscall.ENOSYS)},
	}
	for _, c := range calls {
		action := []syscall.SockFilter{notify}
		switch {
		case c.number() == 0:
			continue
		case c.emptyPathFlags != 0:
			action = []syscall.SockFilter{argument(c.emptyPathFlags), {Code: ifAnySet, K: atEmptyPath, Jf: 1}, allow, notify}
		case c.kind == sendsTo: // Observe sendto only if it has an address, whose length is the last argument.
			action = []syscall.SockFilter{argument(5), {Code: ifEqual, K: 0, Jf: 1}, allow, notify}
		case c.kind == setsHandler:
			action = []syscall.SockFilter{argument(0), {Code: ifEqual, K: uint32(syscall.SIGCHLD), Jt: 1}, allow, notify}
		}
		filter = append(append(filter, syscall.SockFilter{Code: ifEqual, K: c.number(), Jf: uint8(len(action))}), action...)
	}
	return append(filter, allow)
}

// installListener installs the filter on the calling thread, from which the command inherits it. It returns the
// descriptor that delivers the notifications.
func installListener() (int, error) {
	const (
		setFilter = 1
		// The filter is not for security, so skip the slow mitigation of speculative execution.
		allowSpeculation, newListener, waitKillably = 1 << 2, 1 << 3, 1 << 5
	)
	if nativeArchitecture() == 0 {
		return -1, syscall.ENOSYS
	}
	filter := observingFilter()
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	install := func(flags uintptr) (uintptr, syscall.Errno) {
		listener, _, errno := syscall.Syscall(uintptr(byArchitecture(317, 277)), setFilter, flags, uintptr(unsafe.Pointer(&program)))
		return listener, errno
	}
	flags := uintptr(allowSpeculation | newListener | waitKillably)
	listener, errno := install(flags)
	if errno == syscall.EINVAL && kernelIsAtLeast(5, 6) { // Kernels before 5.19 lack waitKillably.
		flags &^= waitKillably
		listener, errno = install(flags)
	}
	if errno == syscall.EACCES && prctl(prSetNoNewPrivileges, 1) == nil {
		listener, errno = install(flags)
	}
	return int(listener), asError(errno)
}

// kernelIsAtLeast checks the kernel's version. Probing would not do, because kernels before 5.5 accept a seccomp
// listener but cannot let a call continue.
func kernelIsAtLeast(major, minor int) bool {
	// The file reads like "6.1.0-13-amd64". Our split function drops what follows the last dot.
	version := append(split(readSmallFile("/proc/sys/kernel/osrelease"), '.'), "0", "0")
	foundMajor, _ := strconv.Atoi(version[0])
	foundMinor, _ := strconv.Atoi(version[1])
	return foundMajor > major || foundMajor == major && foundMinor >= minor
}
