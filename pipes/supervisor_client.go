package pipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"

	"sluice/pipes/internal/supervisor"
)

var errSupervisorLost = errors.New("the process that supervised the command was killed")

// A supervisorClient starts one supervisor process, and talks to it over a Unix socket.
type supervisorClient struct {
	isolation Isolation
	process   *exec.Cmd
	socket    *net.UnixConn
	// events is closed once the supervisor has exited and been reaped.
	events chan supervisor.Event
	// busy is set from the start of a command until all its processes have exited.
	busy       bool
	commandPID int
	// observation belongs to the latest command. It is set before that command's AllExited event is sent.
	observation Observation
}

// startSupervisor returns once the new supervisor has confirmed the isolation.
func startSupervisor(isolation Isolation) (*supervisorClient, error) {
	// The channel holds all the events of one command, so that listen never blocks if the client is abandoned.
	s := &supervisorClient{isolation: isolation, events: make(chan supervisor.Event, 4)}
	childEnd, err := s.connect()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.spawn(childEnd), childEnd.Close()); err != nil {
		s.close()
		return nil, err
	}
	go s.listen()
	if _, err := s.awaitReply(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *supervisorClient) connect() (childEnd *os.File, err error) {
	ends, err := openCloseOnExec(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	parentEnd, childEnd := os.NewFile(uintptr(ends[0]), "supervisor"), os.NewFile(uintptr(ends[1]), "supervisor")
	defer func() { _ = parentEnd.Close() }()
	socket, err := net.FileConn(parentEnd)
	if err != nil {
		return nil, errors.Join(err, childEnd.Close())
	}
	s.socket = socket.(*net.UnixConn)
	return childEnd, nil
}

func (s *supervisorClient) spawn(socket *os.File) error {
	binary, err := ownBinary()
	if err != nil {
		return err
	}
	s.process = &exec.Cmd{
		Path: binary, Args: []string{"pipes-supervisor"}, Dir: "/",
		// The supervisor needs few threads on any host, and runs the garbage collector explicitly.
		Env:         []string{supervisor.ModeVariable + "=" + s.isolation.mode(), "GOMAXPROCS=3", "GOGC=off"},
		ExtraFiles:  []*os.File{socket},
		SysProcAttr: supervisorAttributes(s.isolation),
	}
	return s.process.Start()
}

func (s *supervisorClient) listen() {
	defer close(s.events)
	defer func() { _ = s.process.Wait() }() // The exit status makes no difference.
	for {
		var event supervisor.Event
		if _, err := io.ReadFull(s.socket, event.Bytes()); err != nil {
			return
		}
		if event.Kind != supervisor.Observed {
			s.events <- event
			continue
		}
		encoded := make([]byte, event.Value)
		if _, err := io.ReadFull(s.socket, encoded); err != nil {
			return
		}
		s.observation = supervisor.DecodeObservation(encoded)
	}
}

// awaitReply waits for a Ready or Started event. A failed system call comes back as a syscall.Errno.
func (s *supervisorClient) awaitReply() (int64, error) {
	event, ok := <-s.events
	switch {
	case !ok:
		return 0, errSupervisorLost
	case event.Kind == supervisor.SandboxFailed:
		return 0, unenforceable("the sandbox", event.Errno.Error())
	case event.Kind == supervisor.OverlayFailed:
		return 0, unenforceable("the overlay", event.Errno.Error())
	case event.Errno != 0:
		return 0, event.Errno
	}
	return event.Value, nil
}

// send returns no error, because a dead supervisor shows up as the closing of events.
func (s *supervisorClient) send(request supervisor.Request) {
	message, control := request.Encode()
	if n, _, err := s.socket.WriteMsgUnix(message, control, nil); err == nil && n < len(message) {
		_, _ = s.socket.Write(message[n:])
	} else if err != nil {
		s.close()
	}
}

// start starts a command. It retries on ETXTBSY, which happens if another goroutine forked while the program was being
// written: the child holds the file open until it calls exec.
func (s *supervisorClient) start(request supervisor.Request) error {
	pid, err := backoff.Retry(context.Background(), func() (int64, error) {
		s.send(request)
		pid, err := s.awaitReply()
		if errors.Is(err, syscall.ENOEXEC) && isText(request.Path) {
			request = throughShell(request)
			s.send(request)
			pid, err = s.awaitReply()
		}
		if err != nil && !errors.Is(err, syscall.ETXTBSY) {
			err = backoff.Permanent(err)
		}
		return pid, err
	}, backoff.WithMaxTries(11), backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 2, MaxInterval: time.Second}))
	if errno, refused := errors.AsType[syscall.Errno](err); refused {
		return cannotStart(explainStart(request, errno))
	}
	s.busy, s.commandPID = !errors.Is(err, ErrUnenforceable), int(pid)
	return err
}

func cannotStart(cause error) *Error { return &Error{Reason: fmt.Sprint("cannot start: ", cause)} }

// alive reports whether an idle supervisor is still running.
func (s *supervisorClient) alive() bool {
	select {
	case <-s.events:
		return false
	default:
		return true
	}
}

// killOrphans kills the process group of a command whose supervisor died. In a PID namespace the kernel does that.
func (s *supervisorClient) killOrphans() {
	if s.isolation != Namespace {
		_ = syscall.Kill(-s.commandPID, syscall.SIGKILL)
	}
}

// close makes the supervisor kill its command, if any, and exit.
func (s *supervisorClient) close() { _ = s.socket.Close() }

// wait returns when the supervisor has exited.
func (s *supervisorClient) wait() {
	for range s.events {
	}
}
