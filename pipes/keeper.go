package pipes

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"sluice/pipes/internal/supervisor"
)

var errSupervisorLost = errors.New("the process that supervised the command was killed")

// A keeper is our side of one supervisor process.
type keeper struct {
	isolation Isolation
	process   *exec.Cmd
	socket    *net.UnixConn
	// events is closed when the supervisor has ended and been waited for.
	events chan supervisor.Event
	// busy is set from a command's start until all of its processes are known to be gone.
	busy    bool
	command int
	// observation is the latest command's, from before its Gone is among the events.
	observation Observation
}

// startKeeper returns once the supervisor has confirmed the isolation.
func startKeeper(isolation Isolation) (*keeper, error) {
	// The events of one command fit, so that listen never blocks on a keeper that was given up.
	k := &keeper{isolation: isolation, events: make(chan supervisor.Event, 4)}
	theirs, err := k.connect()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(k.spawn(theirs), theirs.Close()); err != nil {
		k.dismiss()
		return nil, err
	}
	go k.listen()
	if _, err := k.answer(); err != nil {
		k.dismiss()
		return nil, err
	}
	return k, nil
}

func (k *keeper) connect() (theirs *os.File, err error) {
	ends, err := newSocketPair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "supervisor"), os.NewFile(uintptr(ends[1]), "supervisor")
	defer func() { _ = ours.Close() }()
	socket, err := net.FileConn(ours)
	if err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	k.socket = socket.(*net.UnixConn)
	return theirs, nil
}

func (k *keeper) spawn(socket *os.File) error {
	binary, err := ownBinary()
	if err != nil {
		return err
	}
	k.process = &exec.Cmd{
		Path: binary, Args: []string{"pipes-supervisor"}, Dir: "/",
		// It has a few goroutines, however many processors the host has, and collects its garbage by hand.
		Env:         []string{supervisor.ModeVariable + "=" + k.isolation.mode(), "GOMAXPROCS=3", "GOGC=off"},
		ExtraFiles:  []*os.File{socket},
		SysProcAttr: supervisorAttributes(k.isolation),
	}
	return k.process.Start()
}

func (k *keeper) listen() {
	defer close(k.events)
	for {
		var event supervisor.Event
		var following []byte
		_, err := io.ReadFull(k.socket, event.Bytes())
		if err == nil && event.Kind == supervisor.Observed {
			following = make([]byte, event.Value)
			_, err = io.ReadFull(k.socket, following)
		}
		switch {
		case err != nil:
			_ = k.process.Wait() // How it ended changes nothing.
			return
		case following != nil:
			k.observation = supervisor.DecodeObservation(following)
		default:
			k.events <- event
		}
	}
}

// answer waits for a Ready or a Started. A refusal comes back as a syscall.Errno.
func (k *keeper) answer() (int64, error) {
	event, ok := <-k.events
	switch {
	case !ok:
		return 0, errSupervisorLost
	case event.Kind == supervisor.Unconfined:
		return 0, unenforceable("the sandbox", event.Errno.Error())
	case event.Errno != 0:
		return 0, event.Errno
	}
	return event.Value, nil
}

// send ignores failure, which shows as the closing of events.
func (k *keeper) send(request supervisor.Request) {
	message, control := request.Encode()
	if n, _, err := k.socket.WriteMsgUnix(message, control, nil); err == nil && n < len(message) {
		_, _ = k.socket.Write(message[n:])
	} else if err != nil {
		k.dismiss()
	}
}

// start executes a command.
func (k *keeper) start(request supervisor.Request) error {
	const longestPause = time.Second
	for pause := time.Millisecond; ; pause *= 2 {
		k.send(request)
		pid, err := k.answer()
		errno, refused := errors.AsType[syscall.Errno](err)
		switch {
		case errors.Is(err, ErrUnenforceable):
			return err
		case !refused:
			k.busy, k.command = true, int(pid)
			return err
		case errno == syscall.ETXTBSY && pause < longestPause:
			// A process forked while the program was being written holds it open until it execs.
			time.Sleep(pause)
		case errno == syscall.ENOEXEC && pause < longestPause && isText(request.Path):
			request = throughShell(request)
		default:
			return cannotStart(explainStart(request, errno))
		}
	}
}

func cannotStart(cause error) *Error { return &Error{Reason: fmt.Sprint("cannot start: ", cause)} }

// alive reports whether an idle supervisor is still there.
func (k *keeper) alive() bool {
	select {
	case <-k.events:
		return false
	default:
		return true
	}
}

// killOrphans does what can be done for a command whose supervisor was killed. In a namespace the
// kernel has done it all.
func (k *keeper) killOrphans() {
	if k.isolation != Namespace {
		_ = syscall.Kill(-k.command, syscall.SIGKILL)
	}
}

// dismiss makes the supervisor kill whatever it runs, and exit.
func (k *keeper) dismiss() { _ = k.socket.Close() }

// wait returns when a dismissed supervisor has exited.
func (k *keeper) wait() {
	for range k.events {
	}
}
