// Package supervisor is the process that stands between a program and the commands that it runs.
// It starts one command at a time, adopts whatever that command leaves behind, and kills all of it
// when told to, when it takes too much memory, or when its socket closes because the program has died.
//
// The supervisor is the program's own binary, started again with ModeVariable set, which this
// package's init takes over. Go initialises a package as soon as its imports allow, so importing
// next to nothing but syscall keeps the rest of the binary from being initialised first.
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
	Namespaced = "namespaced" // The process is the first of new PID and mount namespaces.
	Plain      = "plain"
)

const (
	socket = 3 // The descriptor of the connection to the program.
	// ReportDescriptor is where a command finds the fourth file of a Start: far above those
	// that scripts use.
	ReportDescriptor = 59
)

func init() {
	if mode, _ := syscall.Getenv(ModeVariable); mode != "" {
		serve(mode)
		syscall.Exit(0)
	}
}

// A confinement is the host's means to hold on to every process of a command.
type confinement interface {
	// prepare is called before each command starts.
	prepare(serial uint32) (*syscall.SysProcAttr, error)
	// kill ends the command, which leads its own process group, and all that it started.
	kill(command int)
	// release is called when the supervisor has no child left.
	release(command int)
}

// Layers are the means that make a sandbox. Either is enough, and all that a host has are used.
type Layers struct {
	// Namespaces are read-only mounts and an empty network.
	Namespaces bool
	// Landlock forbids writes. Without Namespaces, a seccomp filter forbids sockets.
	Landlock bool
}

type server struct {
	mode        string
	confinement confinement
	latest      *command
	binds       binds
	reaping     sync.WaitGroup
	reaped      atomic.Int64
}

// serve answers requests until the socket closes. It stays on the main thread, as every init
// does, which matters because capabilities and the parent-death signal belong to a thread.
func serve(mode string) {
	syscall.CloseOnExec(socket)
	confinement, err := confine(mode)
	send(Event{Kind: Ready, Errno: errno(err)})
	if err != nil {
		return
	}
	s := server{mode: mode, confinement: confinement, latest: &command{}, binds: binds{}}
	for request, ok := receive(); ok; request, ok = receive() {
		switch request.Kind {
		case Start:
			s.start(request)
		case Terminate:
			s.latest.ifRunning(func(pid int) { _ = syscall.Kill(-pid, syscall.SIGTERM) })
		case Kill:
			s.latest.ifRunning(confinement.kill)
		}
	}
	s.latest.ifRunning(confinement.kill)
	s.reaping.Wait()
}

func errno(err error) syscall.Errno {
	if err == nil {
		return 0
	}
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return number
	}
	return syscall.EINVAL
}
