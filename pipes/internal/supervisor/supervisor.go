// Package supervisor is the process that stands between a program and the commands that it runs.
// It starts one command at a time, adopts whatever that command leaves behind, and kills all of it
// when told to, or when its socket closes because the program has died.
//
// The supervisor is the program's own binary, started again with ModeVariable set, which this
// package's init takes over. Go initialises a package as soon as its imports allow, so importing
// next to nothing but syscall keeps the rest of the binary from being initialised first.
package supervisor

import (
	"errors"
	"sync"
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

type server struct {
	confinement confinement
	command     int // The latest command's process ID.
	reaping     sync.WaitGroup

	mu      sync.Mutex
	running bool // Whether any process of the command is left.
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
	s := server{confinement: confinement}
	for request, ok := receive(); ok; request, ok = receive() {
		switch request.Kind {
		case Start:
			s.start(request)
		case Terminate:
			s.ifRunning(func(command int) { _ = syscall.Kill(-command, syscall.SIGTERM) })
		case Kill:
			s.ifRunning(confinement.kill)
		}
	}
	s.ifRunning(confinement.kill)
	s.reaping.Wait()
}

func (s *server) start(request Request) {
	pid, err := s.spawn(request)
	for _, file := range request.Files {
		_ = syscall.Close(file)
	}
	send(Event{Kind: Started, Value: int64(pid), Errno: errno(err)})
	if err == nil {
		s.command = pid
		s.setRunning(true)
		s.reaping.Go(func() { s.reap(pid) })
	}
}

func (s *server) spawn(request Request) (pid int, err error) {
	if len(request.Files) < 3 {
		return 0, syscall.EMFILE // The kernel drops the files that do not fit.
	}
	attributes, err := s.confinement.prepare(request.Serial)
	if err != nil {
		return 0, err
	}
	return syscall.ForkExec(request.Path, request.Argv, &syscall.ProcAttr{
		Dir: request.Dir, Env: request.Env, Files: descriptorTable(request.Files), Sys: attributes,
	})
}

func descriptorTable(files []int) []uintptr {
	const closed = ^uintptr(0)
	table := []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])}
	if len(files) == 3 {
		return table
	}
	for len(table) < ReportDescriptor {
		table = append(table, closed)
	}
	return append(table, uintptr(files[3]))
}

// reap waits for the command and for every orphan of it.
func (s *server) reap(command int) {
	var cpu int64
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, 0, &usage)
		if err != nil && err != syscall.EINTR {
			break
		}
		cpu += usage.Utime.Nano() + usage.Stime.Nano()
		if pid == command {
			send(Event{Kind: Exited, Value: int64(status)})
		}
	}
	s.confinement.release(command)
	s.setRunning(false)
	send(Event{Kind: Gone, Value: cpu})
}

func (s *server) setRunning(running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = running
}

// ifRunning keeps a late request from signalling a process ID that has since been reused.
func (s *server) ifRunning(signal func(command int)) {
	s.mu.Lock()
	running := s.running
	s.mu.Unlock()
	if running {
		signal(s.command)
	}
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
