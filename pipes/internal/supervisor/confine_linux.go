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

func confine(mode string) (confinement, error) {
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

// kill looks again until no child is left, since a process may fork while /proc is being read.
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
	_ = syscall.Nanosleep(&duration, nil) // A signal may cut it short, which does no harm.
}

// hasChildren asks without reaping any.
func hasChildren() bool {
	const anyChild = 0
	var info [128]byte
	_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, anyChild, 0, uintptr(unsafe.Pointer(&info)),
		syscall.WEXITED|syscall.WNOHANG|syscall.WNOWAIT, 0, 0)
	return errno != syscall.ECHILD
}

// A namespace is a PID namespace whose first process is the supervisor. The kernel kills
// everything in it if the supervisor dies.
type namespace struct {
	lastPID int // The open file that sets where process IDs go on from.
	pidMax  int
}

func enterNamespace() (confinement, error) {
	if syscall.Getpid() != 1 {
		return nil, syscall.EINVAL // Anywhere else, kill would end all of the user's processes.
	}
	// As a slave, the namespace sees the host's later mounts and keeps its /proc to itself.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SLAVE, ""); err != nil {
		return nil, err
	}
	if err := syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""); err != nil {
		return nil, err
	}
	pidMax, err := readPIDMax()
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

func readPIDMax() (int, error) {
	lines := split(readSmallFile("/proc/sys/kernel/pid_max"), '\n')
	if len(lines) == 0 {
		return 0, syscall.ENOENT
	}
	return strconv.Atoi(lines[0])
}

// limitCapabilities leaves the thread at most those in mask, and keeps from commands what the
// supervisor was lent to set itself up.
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
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return errno
	}
	return nil
}

// prepare gives each command its own run of process IDs. Left alone, every namespace would count
// from 2, and commands that write to /tmp/name.$$ would overwrite each other's files.
func (n namespace) prepare(serial uint32) (*syscall.SysProcAttr, error) {
	const reserved, run = 300, 67
	last := reserved + uint64(serial)*run%uint64(max(n.pidMax-reserved, 1))
	_, err := syscall.Pwrite(n.lastPID, strconv.AppendUint(nil, last, 10), 0)
	return &syscall.SysProcAttr{Setsid: true}, err
}

// kill signals every process in the namespace but the supervisor, in one step that no fork escapes.
func (namespace) kill(int) { _ = syscall.Kill(-1, syscall.SIGKILL) }

func (namespace) release(int) {}
