package supervisor

import (
	"syscall"
	"unsafe"
)

// From linux/seccomp.h.
const (
	seccompFilterMode = 2
	seccompAllow      = 0x7fff0000
	seccompNotify     = 0x7fc00000
	seccompFail       = 0x00050000 // Plus the error number.
	// The offsets in seccomp_data.
	callNumber, callArchitecture, callFirstArgument = 0, 4, 16

	sysIOUringSetup = 425
	// x32Calls is the first system call number of amd64's x32 ABI.
	x32Calls = 0x40000000
)

// BPF instructions. In a jump, Jt and Jf are the numbers of instructions to skip if the test is true or false.
const (
	load      = syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS
	ifEqual   = syscall.BPF_JMP | syscall.BPF_JEQ | syscall.BPF_K
	ifAtLeast = syscall.BPF_JMP | syscall.BPF_JGE | syscall.BPF_K
	ifAnySet  = syscall.BPF_JMP | syscall.BPF_JSET | syscall.BPF_K
	bpfReturn = syscall.BPF_RET | syscall.BPF_K
)

// refuseSockets blocks the network for a thread that has no network namespace. It allows only Unix sockets, and also
// blocks io_uring and other architectures' calls, which would bypass the filter.
func refuseSockets() error {
	architecture, socketCall := nativeArchitecture(), byArchitecture(41, 198)
	if architecture == 0 {
		return syscall.ENOSYS
	}
	filter := []syscall.SockFilter{
		{Code: load, K: callArchitecture},
		{Code: ifEqual, K: architecture, Jf: 8},
		{Code: load, K: callNumber},
		{Code: ifAtLeast, K: x32Calls, Jt: 6},
		{Code: ifEqual, K: sysIOUringSetup, Jt: 5},
		{Code: ifEqual, K: socketCall, Jf: 3},
		{Code: load, K: callFirstArgument},
		{Code: ifEqual, K: syscall.AF_UNIX, Jt: 1},
		{Code: bpfReturn, K: seccompFail | uint32(syscall.ENETUNREACH)},
		{Code: bpfReturn, K: seccompAllow},
		{Code: bpfReturn, K: seccompFail | uint32(syscall.ENOSYS)},
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, seccompFilterMode, uintptr(unsafe.Pointer(&program)))
	return asError(errno)
}
