package supervisor

import (
	"strconv"
	"syscall"
	"unsafe"
)

// From linux/prctl.h and linux/capability.h. Package syscall lacks them.
const (
	prSetChildSubreaper = 36
	capabilityVersion3  = 0x20080522
	everyCapability     = 1<<64 - 1
)

func newTracker(mode string) (tracker, error) {
	if mode == Namespaced {
		return enterNamespace()
	}
	return subreaper{}, prctl(prSetChildSubreaper, 1)
}

// A subreaper becomes the parent of every orphan below it, so /proc shows them all.
type subreaper struct{}

func (subreaper) prepare(uint32) (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}, nil
}

// kill repeats until no child is left, since a process may fork while /proc is being read.
func (subreaper) kill(command int) {
	_ = syscall.Kill(-command, syscall.SIGKILL)
	for pause := int64(1e6); hasChildren(); pause = min(2*pause, 1e9) {
		for _, process := range Descendants(syscall.Getpid()) {
			_ = syscall.Kill(process.ID, syscall.SIGKILL)
		}
		sleep(pause)
	}
}

func (subreaper) release(int) {}

func sleep(nanoseconds int64) {
	duration := syscall.NsecToTimespec(nanoseconds)
	_ = syscall.Nanosleep(&duration, nil) // A signal may cut the sleep short, which does no harm.
}

// hasChildren reports whether the supervisor has any child, without reaping one.
func hasChildren() bool {
	const anyChild = 0
	var info [128]byte
	_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, anyChild, 0, uintptr(unsafe.Pointer(&info)),
		syscall.WEXITED|syscall.WNOHANG|syscall.WNOWAIT, 0, 0)
	return errno != syscall.ECHILD
}

// A namespace is a PID namespace with the supervisor as PID 1. If that dies, the kernel kills all the others.
type namespace struct {
	lastPID int // A descriptor for ns_last_pid, which sets the next process ID.
	pidMax  int
}

func enterNamespace() (tracker, error) {
	if syscall.Getpid() != 1 {
		return nil, syscall.EINVAL // Outside a new namespace, kill(-1) would kill all the user's processes.
	}
	// With slave propagation the namespace sees the host's later mounts, but its own /proc does not leak out.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SLAVE, ""); err != nil {
		return nil, err
	}
	if err := syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""); err != nil {
		return nil, err
	}
	pidMax, err := strconv.Atoi(append(split(readSmallFile("/proc/sys/kernel/pid_max"), '\n'), "")[0])
	if err != nil {
		return nil, err
	}
	lastPID, err := syscall.Open("/proc/sys/kernel/ns_last_pid", syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	n := namespace{lastPID: lastPID, pidMax: pidMax}
	if _, err := n.prepare(0); err != nil {
		return nil, err
	}
	return n, limitCapabilities(everyCapability)
}

// limitCapabilities drops the thread's capabilities that are not in mask, and stops commands from inheriting those that
// the supervisor needed for its setup.
func limitCapabilities(mask uint64) error {
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return errno
	}
	for i := range sets {
		kept := uint32(mask >> (32 * i))
		sets[i].effective &= kept
		sets[i].permitted &= kept
		sets[i].inheritable = 0 // This empties the ambient set too.
	}
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	return asError(errno)
}

// prepare gives each command a different range of process IDs. Otherwise every namespace would count from 2, and
// commands that write to /tmp/name.$$ would overwrite each other's files.
func (n namespace) prepare(serial uint32) (*syscall.SysProcAttr, error) {
	const reserved, run = 300, 67
	last := reserved + uint64(serial)*run%uint64(max(n.pidMax-reserved, 1))
	_, err := syscall.Pwrite(n.lastPID, strconv.AppendUint(nil, last, 10), 0)
	return &syscall.SysProcAttr{Setsid: true}, err
}

// kill atomically signals every process in the namespace except the supervisor, so no fork can escape.
func (namespace) kill(int) { _ = syscall.Kill(-1, syscall.SIGKILL) }

func (namespace) release(int) {}
