// Package supervisor is the helper process between package pipes (the parent) and a user's command. It starts one
// command at a time, applies its sandbox and observer, and reaps its orphans. It kills all the command's processes when
// the parent asks, when they use too much memory, or when the socket closes because the parent has died.
//
// The supervisor is the parent's own binary, run with ModeVariable set, and never gets past this package's init. Go
// initialises a package as soon as its imports are ready, so this one imports little but syscall: that way the rest of
// the binary is not initialised first.
package supervisor

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
)

// ModeVariable names the environment variable that makes a process a supervisor.
const ModeVariable = "SLUICE_PIPES_SUPERVISOR"

// The values of ModeVariable.
const (
	Namespaced = "namespaced" // The supervisor is PID 1 of new PID and mount namespaces.
	Plain      = "plain"
)

const (
	socket = 3 // The descriptor of the connection to the parent.
	// ReportDescriptor is the command's descriptor for the fourth of Request.Files. It is far above those scripts use.
	ReportDescriptor = 59
)

func init() {
	if mode, _ := syscall.Getenv(ModeVariable); mode != "" {
		serve(mode)
		syscall.Exit(0)
	}
}

// A tracker keeps track of all the processes of a command, so that they can be killed.
type tracker interface {
	// prepare is called before each command starts.
	prepare(serial uint32) (*syscall.SysProcAttr, error)
	// kill kills the command, which leads its own process group, and all its descendants.
	kill(command int)
	// release is called when the supervisor has no child left.
	release(command int)
}

// Layers lists the kernel features that a sandbox can use. Either is enough, and all that are available are used.
type Layers struct {
	// Namespaces provide read-only mounts and an empty network.
	Namespaces bool
	// Landlock forbids writes. Without Namespaces, a seccomp filter forbids sockets.
	Landlock bool
}

type server struct {
	mode       string
	tracker    tracker
	latest     *command
	bindMounts bindMounts
	reaping    sync.WaitGroup
	reaped     atomic.Int64
}

// serve handles requests until the socket closes. It runs on the main thread, as every init does, which matters because
// capabilities and the parent-death signal are per thread.
func serve(mode string) {
	syscall.CloseOnExec(socket)
	tracker, err := newTracker(mode)
	send(Event{Kind: Ready, Errno: errno(err)})
	if err != nil {
		return
	}
	s := server{mode: mode, tracker: tracker, latest: &command{}, bindMounts: bindMounts{}}
	for request, ok := receive(); ok; request, ok = receive() {
		switch request.Kind {
		case Start:
			s.start(request)
		case Terminate:
			s.latest.ifRunning(func(pid int) { _ = syscall.Kill(-pid, syscall.SIGTERM) })
		case Kill:
			s.latest.ifRunning(tracker.kill)
		}
	}
	s.latest.ifRunning(tracker.kill)
	s.reaping.Wait()
}

func errno(err error) syscall.Errno {
	if number, ok := errors.AsType[syscall.Errno](err); ok || err == nil {
		return number
	}
	return syscall.EINVAL
}
